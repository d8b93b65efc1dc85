#include "data/image_ops.h"

#include <algorithm>
#include <cmath>

namespace gradus {
namespace {

/// Resamples the middle axis of [outer, from, inner] to [outer, to, inner].
void resample(const float* input, float* output, int64_t outer, int64_t from, int64_t to, int64_t inner) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double reach = std::max(scale, 1.0);
  std::fill_n(output, outer * to * inner, 0.0F);
  for (int64_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * scale - 0.5;
    const int64_t first = std::max<int64_t>(0, static_cast<int64_t>(std::ceil(centre - reach)));
    const int64_t last = std::min(from - 1, static_cast<int64_t>(std::floor(centre + reach)));
    const auto weight = [&](int64_t j) { return 1 - std::abs(static_cast<double>(j) - centre) / reach; };
    double total = 0;
    for (int64_t j = first; j <= last; ++j) total += weight(j);
    for (int64_t j = first; j <= last; ++j) {
      const auto share = static_cast<float>(weight(j) / total);
      for (int64_t o = 0; o < outer; ++o) {
        for (int64_t k = 0; k < inner; ++k)
          output[(o * to + i) * inner + k] += share * input[(o * from + j) * inner + k];
      }
    }
  }
}

}  // namespace

void take_window(Image& image, int64_t top, int64_t left, int64_t height, int64_t width, Image& spare) {
  spare.resize(height, width, image.channels);
  std::ranges::fill(spare.pixels, 0.0F);
  const int64_t first = std::max<int64_t>(left, 0);
  const int64_t count = (std::min(left + width, image.width) - first) * image.channels;
  for (int64_t row = std::max<int64_t>(top, 0); row < std::min(top + height, image.height); ++row) {
    std::copy_n(image.at(row, first), count, spare.at(row - top, first - left));
  }
  std::swap(image, spare);
}

void mirror(Image& image) {
  for (int64_t row = 0; row < image.height; ++row) {
    for (int64_t left = 0, right = image.width - 1; left < right; ++left, --right) {
      std::swap_ranges(image.at(row, left), image.at(row, left + 1), image.at(row, right));
    }
  }
}

void resize(Image& image, int64_t height, int64_t width, Image& spare) {
  spare.resize(image.height, width, image.channels);
  resample(image.pixels.data(), spare.pixels.data(), image.height, image.width, width, image.channels);
  image.resize(height, width, image.channels);
  resample(spare.pixels.data(), image.pixels.data(), 1, spare.height, height, width * image.channels);
}

void normalize(Image& image, const std::vector<float>& mean, const std::vector<float>& deviation) {
  for (int64_t c = 0; c < image.channels; ++c) {
    const float centre = mean[c % mean.size()];
    const float scale = 1 / deviation[c % deviation.size()];
    for (size_t i = c; i < image.pixels.size(); i += image.channels)
      image.pixels[i] = (image.pixels[i] - centre) * scale;
  }
}

}  // namespace gradus
