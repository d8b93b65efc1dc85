#include "formats/images/decoders.h"

#include <fmt/format.h>

#include "base/text.h"

namespace gradus {

void check_picture_size(int64_t height, int64_t width) {
  if (height < 1 || width < 1) throw Undecodable("it has no pixels");
  if (height > kMaxPixels / width) {
    throw Undecodable(fmt::format("it has {} x {} pixels, and the limit is {} in all", with_commas(height),
                                  with_commas(width), with_commas(kMaxPixels)));
  }
}

void lay_over_white(std::span<Pixel> pixels) {
  for (Pixel& pixel : pixels) {
    const uint32_t alpha = channel_of(pixel, 3);
    const auto laid = [&](int c) { return 255 - ((255 - channel_of(pixel, c)) * alpha + 127) / 255; };
    if (alpha != 255) pixel = pixel_of(laid(0), laid(1), laid(2));
  }
}

void lay_premultiplied_over_white(std::span<Pixel> pixels) {
  for (Pixel& pixel : pixels) {
    const auto laid = [&](int c) {
      return std::min(255U, channel_of(pixel, c) + 255 - channel_of(pixel, 3));
    };
    pixel = pixel_of(laid(0), laid(1), laid(2));
  }
}

}  // namespace gradus
