#include "data/mixing.h"

#include <algorithm>
#include <cmath>

namespace gradus {
namespace {

/// The logarithm of a Gamma(shape) draw, as Gamma(shape + 1) U^(1 / shape) (Marsaglia and Tsang, 2000).
double draw_log_gamma(double shape, Random& random) {
  const double d = shape + 2.0 / 3;
  while (true) {
    const double x = random.normal();
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(1 - random.uniform()) < x * x / 2 + d * (1 - v + std::log(v)))
      return std::log(d * v) + std::log(1 - random.uniform()) / shape;
  }
}

double draw_beta(double alpha, Random& random) {
  const double first = draw_log_gamma(alpha, random);
  return 1 / (1 + std::exp(draw_log_gamma(alpha, random) - first));
}

float blend_in(std::span<float> pixels, const Image& partner, float share) {
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] += share * (partner.pixels[i] - pixels[i]);
  return share;
}

/// The box has its centre anywhere, so the edges may cut it.
float paste_box(std::span<float> pixels, const Image& partner, double area, Random& random) {
  const auto span_of = [&](int64_t side) {
    const auto half = static_cast<int64_t>(static_cast<double>(side) * std::sqrt(area)) / 2;
    const int64_t centre = random.below(side);
    return std::pair(std::max<int64_t>(0, centre - half), std::min(side, centre + half));
  };
  const auto [top, bottom] = span_of(partner.height);
  const auto [left, right] = span_of(partner.width);
  for (int64_t row = top; row < bottom; ++row) {
    const int64_t start = (row * partner.width + left) * partner.channels;
    std::copy_n(&partner.pixels[start], (right - left) * partner.channels, &pixels[start]);
  }
  return static_cast<float>((bottom - top) * (right - left)) /
         static_cast<float>(partner.height * partner.width);
}

}  // namespace

int64_t Mixing::partner_of(int64_t position, int64_t epoch_size) const {
  if (mixup_alpha == 0 && cutmix_alpha == 0) return position;
  const int64_t first = position - position % update_size;
  return std::min(first + update_size, epoch_size) - 1 - (position - first);
}

float Mixing::mix(std::span<float> pixels, const Image& partner, Random random) const {
  const bool cuts = mixup_alpha == 0 || (cutmix_alpha > 0 && random.below(2) == 0);
  const double share = draw_beta(cuts ? cutmix_alpha : mixup_alpha, random);
  return cuts ? paste_box(pixels, partner, share, random)
              : blend_in(pixels, partner, static_cast<float>(share));
}

}  // namespace gradus
