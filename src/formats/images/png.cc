#include <png.h>

#include "formats/images/decoders.h"

namespace gradus {
namespace {

struct Reader {
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&state, &info, nullptr); }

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

}  // namespace

PictureHeader decode_png(std::string_view bytes, Picture& picture) {
  const Reader png;
  png_set_read_fn(png.state, &bytes, take_bytes);
  png_read_info(png.state, png.info);
  PictureHeader header{png_get_image_height(png.state, png.info), png_get_image_width(png.state, png.info)};
  check_picture_size(header.height, header.width);

  png_set_expand(png.state);
  png_set_scale_16(png.state);
  png_set_gray_to_rgb(png.state);
  png_set_add_alpha(png.state, 0xFFFF, PNG_FILLER_AFTER);
  const int passes = png_set_interlace_handling(png.state);
  png_read_update_info(png.state, png.info);
  picture.resize(header.height, header.width);
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t row = 0; row < header.height; ++row)
      png_read_row(png.state, reinterpret_cast<png_bytep>(picture.row(row)), nullptr);
  }
  lay_over_white(picture.pixels());

  if (bytes.find("eXIf") != std::string_view::npos) png_read_end(png.state, png.info);
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png.state, png.info, &size, &exif) != 0)
    header.orientation = exif_orientation({reinterpret_cast<const char*>(exif), size});
  return header;
}

}  // namespace gradus
