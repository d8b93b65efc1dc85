#include "formats/images/samples.h"

namespace gradus {

void to_pixels(std::span<const DeepPixel> samples, const PixelRange& range, bool is_inverted, Pixel* pixels) {
  const double scale = 255 / (range.high - range.low);
  const auto rounded = [](double level) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is positive.
    return level > 0 ? static_cast<uint32_t>(std::min(level, 255.0) + 0.5) : 0;
  };
  for (size_t i = 0; i < samples.size(); ++i) {
    const auto level = [&](int channel) {
      const uint32_t byte = rounded((samples[i].colour[channel] - range.low) * scale);
      return is_inverted ? 255 - byte : byte;
    };
    pixels[i] = pixel_of(level(0), level(1), level(2), rounded(255.0 * samples[i].alpha));
  }
}

bool is_alpha_a_band(std::span<const Pixel> pixels) {
  constexpr int64_t kPixelsPerOpaqueOne = 500;
  const auto alpha = [](Pixel pixel) { return channel_of(pixel, 3); };
  return kPixelsPerOpaqueOne * std::ranges::count(pixels, 255U, alpha) < std::ssize(pixels) &&
         std::ranges::adjacent_find(pixels, std::not_equal_to(), alpha) != pixels.end();
}

}  // namespace gradus
