#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "formats/images/decoders.h"
#include "formats/images/orientation.h"
#include "formats/images/tiff_bands.h"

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
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * kMaxPixels);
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

Pixel grey_pixel(const TIFFRGBAImage& image, const uint8_t* samples) {
  const uint32_t alpha = image.alpha != 0 && image.samplesperpixel > 1 ? samples[1] : 255;
  uint32_t grey = image.photometric == PHOTOMETRIC_MINISWHITE ? 255 - *samples : *samples;
  if (image.alpha == EXTRASAMPLE_UNASSALPHA) grey = (grey * alpha + 127) / 255;
  return pixel_of(grey, grey, grey, alpha);
}

Pixel inked_pixel(const TIFFRGBAImage& /*image*/, const uint8_t* inks) {
  const auto light = [&](int c) { return ((255U - inks[c]) * (255U - inks[3]) + 127) / 255; };
  return pixel_of(light(0), light(1), light(2));
}

template <Pixel (*kConvert)(const TIFFRGBAImage&, const uint8_t*)>
void put_pixels(TIFFRGBAImage* image, Pixel* to, uint32_t /*x*/, uint32_t /*y*/, uint32_t width,
                uint32_t height, int32_t from_skew, int32_t to_skew,
                uint8_t* samples) {  // NOLINT(readability-non-const-parameter): libtiff declares it.
  const uint8_t* from = samples;
  const int64_t step = image->samplesperpixel;
  for (uint32_t row = 0; row < height; ++row, to += to_skew, from += from_skew * step) {
    for (uint32_t column = 0; column < width; ++column, from += step) *to++ = kConvert(*image, from);
  }
}

/// libtiff's own routines round down, and do not premultiply grey by alpha.
void replace_routine(TIFFRGBAImage& image) {
  if (image.isContig == 0) return;
  const bool is_grey = image.photometric <= PHOTOMETRIC_MINISBLACK;
  if (is_grey && image.bitspersample == 8) image.put.contig = put_pixels<grey_pixel>;
  if (image.photometric == PHOTOMETRIC_SEPARATED && image.bitspersample == 8 && image.samplesperpixel >= 4)
    image.put.contig = put_pixels<inked_pixel>;
}

}  // namespace

PictureHeader read_tiff_header(std::string_view bytes) {
  Input input{bytes};
  const auto tiff = open(input);
  if (!tiff) throw Undecodable(input.first_error.data());
  const auto field = [&]<class Number>(uint32_t tag, Number value) {
    TIFFGetField(tiff.get(), tag, &value);
    return value;
  };
  PictureHeader header{field(TIFFTAG_IMAGELENGTH, 0U), field(TIFFTAG_IMAGEWIDTH, 0U),
                       field(TIFFTAG_ORIENTATION, uint16_t{0})};
  check_picture_size(header.height, header.width);
  if (header.orientation < 1 || header.orientation > 8) {
    uint32_t size = 0;
    const char* xmp = nullptr;
    TIFFGetField(tiff.get(), TIFFTAG_XMLPACKET, &size, &xmp);
    header.orientation = orientation_in("", {xmp, size});
  }
  // A strip or a tile, as it is stored and decoded. Where colours lie apart, there is one of each.
  const uint64_t piece =
      TIFFIsTiled(tiff.get()) != 0 ? TIFFTileSize64(tiff.get()) : TIFFStripSize64(tiff.get());
  const int64_t planes = field(TIFFTAG_PLANARCONFIG, uint16_t{0}) == PLANARCONFIG_SEPARATE ? 4 : 1;
  header.scratch_bytes =
      std::ssize(bytes) + planes * static_cast<int64_t>(std::min<uint64_t>(piece, 8 * kMaxPixels));
  if (const std::optional<TiffBands> bands = TiffBands::of(tiff.get())) {
    header.samples = bands->type();
    header.scratch_bytes += bands->scratch_bytes();
  }
  return header;
}

void decode_tiff(std::string_view bytes, Picture& picture) {
  Input input{bytes};
  const auto tiff = open(input);
  if (!tiff) throw Undecodable(input.first_error.data());
  TIFFRGBAImage image{};
  Message refusal{};
  if (TIFFRGBAImageBegin(&image, tiff.get(), 1, refusal.data()) == 0) throw Undecodable(refusal.data());
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> end(&image, TIFFRGBAImageEnd);
  image.req_orientation = image.orientation;  // So that libtiff, which cannot transpose, turns nothing.
  replace_routine(image);
  picture.resize(image.height, image.width);
  input.first_error = {};
  if (TIFFRGBAImageGet(&image, picture.row(0), image.width, image.height) == 0)
    throw Undecodable(input.first_error.data());
  lay_premultiplied_over_white(picture.pixels());
}

void read_tiff_samples(std::string_view bytes, const SampleSink& sink) {
  Input input{bytes};
  const auto tiff = open(input);
  const std::optional<TiffBands> bands = tiff ? TiffBands::of(tiff.get()) : std::nullopt;
  input.first_error = {};
  if (!bands || !bands->read(sink))
    throw Undecodable(input.first_error[0] == 0 ? "it is cut short" : input.first_error.data());
}

}  // namespace gradus
