#include <png.h>

#include <vector>

#include "formats/images/decoders.h"
#include "formats/images/orientation.h"

namespace gradus {
namespace {

struct PngReader {
  PngReader() = default;
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&state, &info, nullptr); }

  png_structp state = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, const char* message) { throw Undecodable(message); },
      [](png_structp, const char* /*warning*/) {});
  png_infop info = png_create_info_struct(state);
};

void take_bytes(png_structp state, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(state));
  if (count > rest.size()) throw Undecodable("it is cut short");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
}

/// libpng goes on reading from `rest`.
void read_up_to_pixels(const PngReader& png, std::string_view& rest) {
  png_set_read_fn(png.state, &rest, take_bytes);
  // It would otherwise inflate and keep every text and colour profile.
  png_set_keep_unknown_chunks(png.state, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(png.state, png.info);
}

/// Has libpng give RGBA of the file's own depth, or of 8 bits if that is less. Returns the number of passes.
int expand_to_rgba(const PngReader& png) {
  png_set_expand(png.state);
  png_set_gray_to_rgb(png.state);
  png_set_add_alpha(png.state, 0xFFFF, PNG_FILLER_AFTER);
  png_set_swap(png.state);
  const int passes = png_set_interlace_handling(png.state);
  png_read_update_info(png.state, png.info);
  return passes;
}

using Rgba16 = std::array<uint16_t, 4>;

}  // namespace

PictureHeader read_png_header(std::string_view bytes) {
  const PngReader png;
  std::string_view rest = bytes;
  read_up_to_pixels(png, rest);
  const int64_t height = png_get_image_height(png.state, png.info);
  const int64_t width = png_get_image_width(png.state, png.info);
  check_picture_size(height, width);
  PictureHeader header{height, width, png_orientation(bytes), /*scratch_bytes=*/2 * 8L * width};  // Two rows.
  if (png_get_bit_depth(png.state, png.info) < 16) return header;
  const int64_t rows = png_get_interlace_type(png.state, png.info) == PNG_INTERLACE_NONE ? 1 : height;
  header.scratch_bytes += width * (rows * int64_t{sizeof(Rgba16)} + int64_t{sizeof(DeepPixel)});
  header.samples = SampleType{.full_range = {0, 65535}, .is_deep = true};
  return header;
}

void decode_png(std::string_view bytes, Picture& picture) {
  const PngReader png;
  read_up_to_pixels(png, bytes);
  const int passes = expand_to_rgba(png);
  picture.resize(png_get_image_height(png.state, png.info), png_get_image_width(png.state, png.info));
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t row = 0; row < picture.height(); ++row)
      png_read_row(png.state, reinterpret_cast<png_bytep>(picture.row(row)), nullptr);
  }
  lay_over_white(picture.pixels());
}

void read_png_samples(std::string_view bytes, const SampleSink& sink) {
  const PngReader png;
  read_up_to_pixels(png, bytes);
  const int passes = expand_to_rgba(png);
  const int64_t height = png_get_image_height(png.state, png.info);
  const int64_t width = png_get_image_width(png.state, png.info);
  // The rows of an interlaced file are whole only in its last pass.
  const Memory rows((passes > 1 ? height : 1) * width * int64_t{sizeof(Rgba16)});
  std::vector<DeepPixel> samples(width);
  for (int pass = 1; pass <= passes; ++pass) {
    for (int64_t row = 0; row < height; ++row) {
      Rgba16* pixels = reinterpret_cast<Rgba16*>(rows.data()) + (passes > 1 ? row * width : 0);
      png_read_row(png.state, reinterpret_cast<png_bytep>(pixels), nullptr);
      if (pass < passes) continue;
      for (int64_t x = 0; x < width; ++x) {
        std::copy_n(pixels[x].begin(), 3, samples[x].colour.begin());
        samples[x].alpha = static_cast<float>(pixels[x][3]) / 65535;
      }
      sink(row, 0, samples);
    }
  }
}

}  // namespace gradus
