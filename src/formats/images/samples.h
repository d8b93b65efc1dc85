#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "formats/images/picture.h"

// Pictures whose numbers are more than bytes, such as those of 12-bit cameras, scanners and satellites.
namespace gradus {

/// The numbers that become black and white.
struct PixelRange {
  bool operator==(const PixelRange&) const = default;

  double low = 0;
  double high = 1;
};

/// A pixel with the numbers that the file has for it. A grey one has the same three times.
struct DeepPixel {
  std::array<float, 3> colour{};  ///< Not premultiplied.
  float alpha = 1;                ///< From 0 to 1.
};

/// Takes a piece of a row, from this column on.
using SampleSink = std::function<void(int64_t row, int64_t column, std::span<const DeepPixel> samples)>;

/// Spreads the range over the 256 levels. Numbers beyond the range are clipped, and NaN counts as its low
/// end.
void to_pixels(std::span<const DeepPixel> samples, const PixelRange& range, bool is_inverted, Pixel* pixels);

/// GDAL and Pillow tag any fourth band as alpha, near infrared too. Such a band varies, and is hardly
/// anywhere opaque.
bool is_alpha_a_band(std::span<const Pixel> pixels);

}  // namespace gradus
