#include "data/likeness.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/random.h"

namespace gradus {
namespace {

constexpr float kColourReach = 5;
/// Two copies differ by up to this share of their own deviation. A fixed reach would match all pale pictures.
constexpr float kShareOfDeviation = 0.1;

/// With the weights of ITU-R BT.601, since JPEG keeps that sum best.
float grey_of(std::span<const float> pixel) {
  if (pixel.size() == 3) return 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
  return std::reduce(pixel.begin(), pixel.end()) / static_cast<float>(pixel.size());
}

}  // namespace

Likeness::Likeness(Canvas& canvas) {
  constexpr float kPixels = kSide * kSide;
  canvas.resize(kSide, kSide, {Filter::Kernel::bilinear});
  const Image& image = canvas.image();
  for (size_t i = 0; i < grey_.size(); ++i) {
    const auto pixel = std::span(image.pixels).subspan(i * image.channels, image.channels);
    grey_[i] = static_cast<uint8_t>(std::lrint(255 * grey_of(pixel)));
    brightness_ += static_cast<float>(grey_[i]) / kPixels;
    for (size_t c = 0; c < std::min(pixel.size(), colour_.size()); ++c)
      colour_[c] += 255 * pixel[c] / kPixels;
  }
  for (const float grey : grey_) variance_ += (grey - brightness_) * (grey - brightness_) / kPixels;
}

// Each bit is the sign of a random projection of the pixels around their mean. Matching pictures are within
// an angle of 0.1, so a bit differs for at most 0.1 / pi of them, and 20 bits are all equal for at least
// half.
std::array<uint32_t, Likeness::kHashes> Likeness::hashes() const {
  constexpr size_t kBits = 20;
  static_assert(kHashes * kBits <= kSide * kSide);
  std::array<float, kSide * kSide> x{};
  std::ranges::transform(grey_, x.begin(), [&](float grey) { return grey - brightness_; });
  Random random(0);
  for (int round = 0; round < 2; ++round) {  // Random signs and a Walsh-Hadamard transform rotate at random.
    uint64_t signs = 0;
    for (size_t i = 0; i < x.size(); ++i, signs >>= 1) {
      if (i % 64 == 0) signs = random.bits();
      x[i] *= 1 - 2 * static_cast<float>(signs & 1);
    }
    for (size_t half = 1; half < x.size(); half *= 2) {
      for (size_t block = 0; block < x.size(); block += 2 * half) {
        for (size_t i = block; i < block + half; ++i)
          std::tie(x[i], x[i + half]) = std::pair(x[i] + x[i + half], x[i] - x[i + half]);
      }
    }
  }
  std::array<uint32_t, kHashes> hashes{};
  for (size_t i = 0; i < kHashes * kBits; ++i) hashes[i / kBits] = 2 * hashes[i / kBits] + (x[i] > 0 ? 1 : 0);
  return hashes;
}

bool Likeness::matches(const Likeness& other) const {
  if (std::abs(brightness_ - other.brightness_) > kBrightnessReach) return false;
  for (size_t c = 0; c < colour_.size(); ++c) {
    if (std::abs(colour_[c] - other.colour_[c]) > kColourReach) return false;
  }
  int32_t squares = 0;
  for (size_t i = 0; i < grey_.size(); ++i)
    squares += (grey_[i] - other.grey_[i]) * (grey_[i] - other.grey_[i]);
  return static_cast<float>(squares) / (kSide * kSide) <=
         kShareOfDeviation * kShareOfDeviation * std::min(variance_, other.variance_);
}

}  // namespace gradus
