#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "formats/images/decoders.h"

namespace gradus {
namespace {

using Message = std::array<char, 1024>;  // The size that libtiff asks for.

struct Input {
  std::string_view bytes;
  toff_t position = 0;
  Message first_error{};
};

Input& input_of(thandle_t handle) { return *static_cast<Input*>(handle); }

tmsize_t take_bytes(thandle_t handle, void* to, tmsize_t count) {
  Input& input = input_of(handle);
  if (input.position > input.bytes.size()) return 0;
  const size_t taken = input.bytes.copy(static_cast<char*>(to), count, input.position);
  input.position += taken;
  return static_cast<tmsize_t>(taken);
}

toff_t seek(thandle_t handle, toff_t offset, int whence) {
  Input& input = input_of(handle);
  if (whence != SEEK_CUR) input.position = whence == SEEK_END ? input.bytes.size() : 0;
  return input.position += offset;
}

int keep_error(TIFF*, void* handle, const char* /*module*/, const char* format, va_list arguments) {
  Message& message = input_of(handle).first_error;
  if (message[0] == 0) std::vsnprintf(message.data(), message.size(), format, arguments);
  return 1;
}

std::unique_ptr<TIFF, decltype(&TIFFClose)> open(Input& input) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * kMostPixels);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &input);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  return {TIFFClientOpenExt(
              "TIFF", "r", &input, take_bytes, [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; }, seek,
              [](thandle_t) { return 0; },
              [](thandle_t handle) -> toff_t { return input_of(handle).bytes.size(); }, nullptr, nullptr,
              options.get()),
          TIFFClose};
}

/// libtiff's own routines for grey drop the low byte of 16 bits, and do not premultiply by alpha.
template <class Sample>
void put_grey(TIFFRGBAImage* image, Pixel* to, uint32_t /*x*/, uint32_t /*y*/, uint32_t width,
              uint32_t height, int32_t from_skew, int32_t to_skew, unsigned char* samples) {
  const auto* from = reinterpret_cast<Sample*>(samples);
  const auto byte = [](uint32_t sample) { return sizeof(Sample) == 1 ? sample : (sample + 128) / 257; };
  const int64_t step = image->samplesperpixel;
  for (uint32_t row = 0; row < height; ++row, to += to_skew, from += from_skew * step) {
    for (uint32_t column = 0; column < width; ++column, from += step) {
      const uint32_t alpha = image->alpha != 0 && step > 1 ? byte(from[1]) : 255;
      uint32_t grey = image->photometric == PHOTOMETRIC_MINISWHITE ? 255 - byte(*from) : byte(*from);
      if (image->alpha == EXTRASAMPLE_UNASSALPHA) grey = (grey * alpha + 127) / 255;
      *to++ = pixel_of(grey, grey, grey, alpha);
    }
  }
}

}  // namespace

PictureHeader decode_tiff(std::string_view bytes, Picture& picture) {
  Input input{bytes};
  const auto tiff = open(input);
  if (!tiff) throw Undecodable(input.first_error.data());
  uint16_t format = SAMPLEFORMAT_UINT;
  TIFFGetField(tiff.get(), TIFFTAG_SAMPLEFORMAT, &format);
  if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID)
    throw Undecodable("its samples are signed or floating-point numbers, which have no set black and white");

  TIFFRGBAImage image{};
  Message refusal{};
  if (TIFFRGBAImageBegin(&image, tiff.get(), 1, refusal.data()) == 0) throw Undecodable(refusal.data());
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> end(&image, TIFFRGBAImageEnd);
  check_picture_size(image.height, image.width);
  image.req_orientation = image.orientation;  // So that libtiff, which cannot transpose, turns nothing.
  if (image.photometric <= PHOTOMETRIC_MINISBLACK && image.isContig != 0 && image.bitspersample >= 8)
    image.put.contig = image.bitspersample == 8 ? put_grey<uint8_t> : put_grey<uint16_t>;
  picture.resize(image.height, image.width);
  input.first_error = {};
  if (TIFFRGBAImageGet(&image, picture.row(0), image.width, image.height) == 0)
    throw Undecodable(input.first_error.data());

  for (Pixel& pixel : picture.pixels()) {  // Its colours are premultiplied.
    const auto laid = [&](int c) {
      return std::min(255U, channel_of(pixel, c) + 255 - channel_of(pixel, 3));
    };
    pixel = pixel_of(laid(0), laid(1), laid(2));
  }
  return {image.height, image.width,
          image.orientation >= 1 && image.orientation <= 8 ? image.orientation : 1};
}

}  // namespace gradus
