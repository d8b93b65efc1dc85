// HEIC and AVIF. The container says how a picture is turned, mirrored and cropped, and libheif applies that.
// Phones repeat the orientation in EXIF, which must therefore not be applied too.

#include <libheif/heif.h>

#include <cstring>
#include <memory>

#include "formats/images/decoders.h"

namespace gradus {
namespace {

void expect_heif(const heif_error& result) {
  if (result.code != heif_error_Ok) throw Undecodable(result.message);
}

struct HeifFile {
  explicit HeifFile(std::string_view bytes) {
    [[maybe_unused]] static const heif_error kCodecs = heif_init(nullptr);
    heif_context_set_max_decoding_threads(context.get(), 0);  // Each of our threads has a picture of its own.
    heif_context_get_security_limits(context.get())->max_image_size_pixels = kMaxPixels;
    expect_heif(
        heif_context_read_from_memory_without_copy(context.get(), bytes.data(), bytes.size(), nullptr));
    heif_image_handle* handle = nullptr;
    expect_heif(heif_context_get_primary_image_handle(context.get(), &handle));
    primary.reset(handle);
  }
  int64_t height() const { return heif_image_handle_get_height(primary.get()); }
  int64_t width() const { return heif_image_handle_get_width(primary.get()); }

  std::unique_ptr<heif_context, decltype(&heif_context_free)> context{heif_context_alloc(),
                                                                      heif_context_free};
  std::unique_ptr<heif_image_handle, decltype(&heif_image_handle_release)> primary{nullptr,
                                                                                   heif_image_handle_release};
};

/// Colours at half the size are repeated for HEIC and interpolated for AVIF, as in Pillow's plugins.
void decode_heif(std::string_view bytes, bool interpolates, Picture& picture) {
  const HeifFile file(bytes);
  const std::unique_ptr<heif_decoding_options, decltype(&heif_decoding_options_free)> options(
      heif_decoding_options_alloc(), heif_decoding_options_free);
  options->convert_hdr_to_8bit = 1;
  options->color_conversion_options.only_use_preferred_chroma_algorithm = interpolates ? 1 : 0;
  heif_image* decoded = nullptr;
  expect_heif(heif_decode_image(file.primary.get(), &decoded, heif_colorspace_RGB,
                                heif_chroma_interleaved_RGBA, options.get()));
  const std::unique_ptr<heif_image, decltype(&heif_image_release)> image(decoded, heif_image_release);
  if (heif_image_get_height(decoded, heif_channel_interleaved) != file.height() ||
      heif_image_get_width(decoded, heif_channel_interleaved) != file.width())
    throw Undecodable("its pixels are not of the size that it states");
  int stride = 0;
  const uint8_t* rows = heif_image_get_plane_readonly(decoded, heif_channel_interleaved, &stride);
  picture.resize(file.height(), file.width());
  for (int64_t row = 0; row < picture.height(); ++row)
    std::memcpy(picture.row(row), rows + row * stride, picture.width() * sizeof(Pixel));
  const bool is_premultiplied = heif_image_handle_is_premultiplied_alpha(file.primary.get()) != 0;
  (is_premultiplied ? lay_premultiplied_over_white : lay_over_white)(picture.pixels());
}

}  // namespace

PictureHeader read_heif_header(std::string_view bytes) {
  const HeifFile file(bytes);
  check_picture_size(file.height(), file.width());
  constexpr int64_t kScratchPerPixel = 16;  // The codec's planes, a turned copy, and the conversion to RGB.
  constexpr int64_t kCodecBytes = 8 << 20;
  return {.height = file.height(),
          .width = file.width(),
          .scratch_bytes = kCodecBytes + kScratchPerPixel * file.height() * file.width()};
}

void decode_heic(std::string_view bytes, Picture& picture) { decode_heif(bytes, false, picture); }
void decode_avif(std::string_view bytes, Picture& picture) { decode_heif(bytes, true, picture); }

}  // namespace gradus
