#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>

#include "formats/images/samples.h"

// One decoder for each format. They give pixels as they are stored, without turning them, laid over white.
namespace gradus {

/// Why a file cannot be decoded.
struct Undecodable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What the numbers of a file mean.
struct SampleType {
  PixelRange full_range;  ///< All that the type holds; for floats, 0 to 1.
  bool is_deep = false;   ///< Whether they have more than 8 bits, so that a data set's range applies.
  bool is_unsigned = true;
  bool is_inverted = false;         ///< Whether the lowest is white.
  bool has_doubtful_alpha = false;  ///< Whether its alpha may be a band like the others.
  int bands = 0;                    ///< Of a TIFF file.
  int dropped_bands = 0;            ///< Those that are neither shown nor alpha.
};

struct PictureHeader {
  int64_t height = 0;
  int64_t width = 0;
  int orientation = 1;                ///< As in EXIF, from 1 to 8.
  int64_t scratch_bytes = 0;          ///< What the decoder takes besides the pixels.
  std::optional<SampleType> samples;  ///< Set if the file is read as samples.
  // Of a JPEG file.
  int64_t block_width = 0;
  bool lacks_end_marker = false;
};

/// A region of a picture that has been shrunk.
struct PicturePart {
  Region region;
  int64_t shrink = 1;
};

// Reading a header takes little memory. A decoder is called only after it has accepted the file.

PictureHeader read_bmp_header(std::string_view bytes);
void decode_bmp(std::string_view bytes, Picture& picture);

PictureHeader read_gif_header(std::string_view bytes);
void decode_gif(std::string_view bytes, Picture& picture);

PictureHeader read_heif_header(std::string_view bytes);
void decode_heic(std::string_view bytes, Picture& picture);
void decode_avif(std::string_view bytes, Picture& picture);

PictureHeader read_netpbm_header(std::string_view bytes);
void read_netpbm_samples(std::string_view bytes, const SampleSink& sink);

PictureHeader read_png_header(std::string_view bytes);
void decode_png(std::string_view bytes, Picture& picture);
void read_png_samples(std::string_view bytes, const SampleSink& sink);

PictureHeader read_tiff_header(std::string_view bytes);
void decode_tiff(std::string_view bytes, Picture& picture);
void read_tiff_samples(std::string_view bytes, const SampleSink& sink);

PictureHeader read_webp_header(std::string_view bytes);
void decode_webp(std::string_view bytes, Picture& picture);

PictureHeader read_jpeg_header(std::string_view bytes);
/// What must be decoded to cover the region, shrunk by the largest of 1, 2, 4 and 8 that is allowed.
PicturePart jpeg_part(const PictureHeader& header, Region region, double max_downscale);
void decode_jpeg(std::string_view bytes, const PicturePart& part, Picture& picture);

/// Throws unless there is a pixel, and no more than kMaxPixels.
void check_picture_size(int64_t height, int64_t width);
/// For colours that are not premultiplied by alpha.
void lay_over_white(std::span<Pixel> pixels);
void lay_premultiplied_over_white(std::span<Pixel> pixels);

}  // namespace gradus
