#pragma once

#include <stdexcept>
#include <string_view>

#include "formats/images/picture.h"

// One decoder for each format. They give pixels as they are stored, without turning them, laid over white.
namespace gradus {

/// Why a file cannot be decoded.
struct Undecodable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct PictureHeader {
  int64_t height = 0;
  int64_t width = 0;
  int orientation = 1;        ///< As in EXIF, from 1 to 8.
  int64_t scratch_bytes = 0;  ///< What the decoder takes besides the pixels.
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

PictureHeader read_png_header(std::string_view bytes);
void decode_png(std::string_view bytes, Picture& picture);

PictureHeader read_tiff_header(std::string_view bytes);
void decode_tiff(std::string_view bytes, Picture& picture);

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
}  // namespace gradus
