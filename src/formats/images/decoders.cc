#include "formats/images/decoders.h"

#include <fmt/format.h>

#include "base/text.h"

namespace gradus {

void check_picture_size(int64_t height, int64_t width) {
  if (height < 1 || width < 1) throw Undecodable("it has no pixels");
  if (height > kMostPixels / width) {
    throw Undecodable(fmt::format("it has {} x {} pixels, and the limit is {} in all", with_commas(height),
                                  with_commas(width), with_commas(kMostPixels)));
  }
}

void lay_over_white(std::span<Pixel> pixels) {
  for (Pixel& pixel : pixels) {
    const uint32_t alpha = channel_of(pixel, 3);
    const auto laid = [&](int c) { return 255 - ((255 - channel_of(pixel, c)) * alpha + 127) / 255; };
    if (alpha != 255) pixel = pixel_of(laid(0), laid(1), laid(2));
  }
}

int exif_orientation(std::string_view exif) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kLongType = 4;
  constexpr size_t kEntrySize = 12;
  if (exif.starts_with("Exif") && exif.size() >= 6) exif.remove_prefix(6);
  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return 1;
  const auto number = [&](size_t at, size_t size) {  // 0 past the end.
    size_t value = 0;
    for (size_t i = 0; i < size && at + size <= exif.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(exif[at + (big_endian ? i : size - 1 - i)]);
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntrySize;
    if (number(entry, 2) != kOrientationTag) continue;
    const size_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace gradus
