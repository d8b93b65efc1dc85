#include <gif_lib.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "formats/images/decoders.h"

namespace gradus {
namespace {

constexpr Pixel kWhite = pixel_of(255, 255, 255);

[[noreturn]] void fail(int code) {
  const char* cause = code == D_GIF_ERR_READ_FAILED ? "it is cut short" : GifErrorString(code);
  throw Undecodable(cause == nullptr ? "it is damaged" : cause);
}

void check(const GifFileType& gif, int status) {
  if (status == GIF_ERROR) fail(gif.Error);
}

int take_bytes(GifFileType* gif, GifByteType* to, int count) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  const size_t taken = rest.copy(reinterpret_cast<char*>(to), count);
  rest.remove_prefix(taken);
  return static_cast<int>(taken);
}

/// Reads up to the first frame's pixels, and returns the index of its transparent colour.
int seek_first_frame(GifFileType& gif) {
  GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
  GifRecordType record = UNDEFINED_RECORD_TYPE;
  for (check(gif, DGifGetRecordType(&gif, &record)); record == EXTENSION_RECORD_TYPE;
       check(gif, DGifGetRecordType(&gif, &record))) {
    int code = 0;
    GifByteType* block = nullptr;
    check(gif, DGifGetExtension(&gif, &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) DGifExtensionToGCB(block[0], block + 1, &control);
    while (block != nullptr) check(gif, DGifGetExtensionNext(&gif, &block));
  }
  if (record != IMAGE_DESC_RECORD_TYPE) throw Undecodable("it has no frame");
  check(gif, DGifGetImageHeader(&gif));
  return control.TransparentColor;
}

/// A file that has been read up to its first frame's pixels.
struct GifReader {
  explicit GifReader(std::string_view bytes) : rest(bytes) {
    int code = 0;
    gif.reset(DGifOpen(&rest, take_bytes, &code));
    if (!gif) fail(code);
    transparent = seek_first_frame(*gif);
    const GifImageDesc& frame = gif->Image;
    header = {std::max(gif->SHeight, frame.Top + frame.Height),
              std::max(gif->SWidth, frame.Left + frame.Width)};
    check_picture_size(frame.Height, frame.Width);
    check_picture_size(header.height, header.width);
  }

  std::string_view rest;
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif{
      nullptr, [](GifFileType* file) { DGifCloseFile(file, nullptr); }};
  int transparent = NO_TRANSPARENT_COLOR;
  PictureHeader header;
};

}  // namespace

PictureHeader read_gif_header(std::string_view bytes) { return GifReader(bytes).header; }

void decode_gif(std::string_view bytes, Picture& picture) {
  GifReader reader(bytes);
  auto& [rest, gif, transparent, header] = reader;
  const GifImageDesc& frame = gif->Image;
  const ColorMapObject* colors = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  if (colors == nullptr) throw Undecodable("it has no palette");
  std::vector<Pixel> palette(256, pixel_of(0, 0, 0));
  for (int i = 0; i < colors->ColorCount; ++i)
    palette[i] = pixel_of(colors->Colors[i].Red, colors->Colors[i].Green, colors->Colors[i].Blue);
  if (transparent != NO_TRANSPARENT_COLOR) palette[transparent] = kWhite;

  picture.resize(header.height, header.width);
  if (frame.Height < header.height || frame.Width < header.width) std::ranges::fill(picture.pixels(), kWhite);
  std::vector<GifPixelType> line(frame.Width);
  using Passes = std::vector<std::pair<int, int>>;  // The first row, and the step.
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int row = first; row < frame.Height; row += step) {
      check(*gif, DGifGetLine(gif.get(), line.data(), frame.Width));
      std::ranges::transform(line, picture.row(frame.Top + row) + frame.Left,
                             [&](GifPixelType index) { return palette[index]; });
    }
  }
}

}  // namespace gradus
