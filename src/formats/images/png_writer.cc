#include "formats/images/png_writer.h"

#include <png.h>

#include <stdexcept>

namespace gradus {

std::string encode_png(std::span<const uint8_t> pixels, int64_t height, int64_t width, int64_t channels) {
  if ((channels != 1 && channels != 3) || std::ssize(pixels) != height * width * channels)
    throw std::logic_error("encode_png: these are not the pixels of a grey or RGB picture of that size");
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(height),
                  .format = channels == 1 ? png_uint_32{PNG_FORMAT_GRAY} : png_uint_32{PNG_FORMAT_RGB}};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    throw std::runtime_error(std::string("a picture could not be encoded as PNG: ") + image.message);
  file.resize(size);
  return file;
}

}  // namespace gradus
