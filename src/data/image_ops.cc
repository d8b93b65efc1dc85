#include "data/image_ops.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gradus {
namespace {

/// Which of `size` places shows at a position that may lie outside them, or -1 for none.
int64_t padded(int64_t position, int64_t size, Border border) {
  if (position >= 0 && position < size) return position;
  if (border == Border::zeros || size <= 0) return -1;
  const int64_t repeats_edge = border == Border::symmetric ? 1 : 0;
  const int64_t period = std::max<int64_t>(1, 2 * (size - 1 + repeats_edge));
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase - repeats_edge;
}

void clear(Image& image, int64_t height, int64_t width, int64_t channels) {
  image.resize(height, width, channels);
  std::ranges::fill(image.pixels, 0.0F);
}

}  // namespace

void take_window(Image& image, const Region& region, Image& spare) {
  clear(spare, region.height, region.width, image.channels);
  const int64_t first = std::max<int64_t>(region.left, 0);
  const int64_t count = (std::min(region.right(), image.width) - first) * image.channels;
  for (int64_t row = std::max<int64_t>(region.top, 0); row < std::min(region.bottom(), image.height); ++row)
    std::copy_n(image.at(row, first), count, spare.at(row - region.top, first - region.left));
  std::swap(image, spare);
}

void erase(Image& image, const Region& region) {
  for (int64_t row = region.top; row < region.bottom(); ++row)
    std::fill(image.at(row, region.left), image.at(row, region.right()), 0.0F);
}

void fill_margins(Image& image, const Margins& margins, Border border, float fill) {
  const auto [top, bottom, left, right] = margins;
  for (int64_t row = 0; row < image.height; ++row) {
    const int64_t y = padded(row - top, image.height - top - bottom, border);
    for (int64_t column = 0; column < image.width; ++column) {
      const int64_t x = padded(column - left, image.width - left - right, border);
      if (y < 0 || x < 0) {
        std::fill_n(image.at(row, column), image.channels, fill);
      } else if (top + y != row || left + x != column) {
        std::copy_n(image.at(top + y, left + x), image.channels, image.at(row, column));
      }
    }
  }
}

void transpose(Image& image, Image& spare) {
  spare.resize(image.width, image.height, image.channels);
  for (int64_t y = 0; y < image.height; ++y) {
    for (int64_t x = 0; x < image.width; ++x) std::copy_n(image.at(y, x), image.channels, spare.at(x, y));
  }
  std::swap(image, spare);
}

void mirror(Image& image) {
  const auto reverse_rows = [&](auto channels) {
    for (int64_t row = 0; row < image.height; ++row) {
      float* right = image.at(row, image.width - 1);
      for (float* left = image.at(row, 0); left < right; left += channels, right -= channels)
        std::swap_ranges(left, left + channels, right);
    }
  };
  if (image.channels == 3) return reverse_rows(std::integral_constant<int64_t, 3>());  // Unrolled.
  reverse_rows(image.channels);
}

void turn_upside_down(Image& image) {
  for (int64_t top = 0, bottom = image.height - 1; top < bottom; ++top, --bottom)
    std::swap_ranges(image.at(top, 0), image.at(top + 1, 0), image.at(bottom, 0));
}

void shift(Image& image, int64_t down, int64_t right, Border border, Image& spare) {
  const auto source = [&](int64_t position, int64_t by, int64_t side) {
    const int64_t remaining = padded(position - std::max<int64_t>(by, 0), side - std::abs(by), border);
    return remaining < 0 ? remaining : remaining + std::max<int64_t>(-by, 0);
  };
  clear(spare, image.height, image.width, image.channels);
  for (int64_t row = 0; row < image.height; ++row) {
    const int64_t y = source(row, down, image.height);
    for (int64_t column = 0; y >= 0 && column < image.width; ++column) {
      const int64_t x = source(column, right, image.width);
      if (x >= 0) std::copy_n(image.at(y, x), image.channels, spare.at(row, column));
    }
  }
  std::swap(image, spare);
}

void warp(Image& image, const std::array<double, 6>& matrix, Sampling sampling, Image& spare) {
  clear(spare, image.height, image.width, image.channels);
  const auto add = [&](float* to, double y, double x, double weight) {
    if (y < 0 || x < 0 || y >= static_cast<double>(image.height) || x >= static_cast<double>(image.width))
      return;
    const float* from = image.at(static_cast<int64_t>(y), static_cast<int64_t>(x));
    for (int64_t c = 0; c < image.channels; ++c) to[c] += static_cast<float>(weight) * from[c];
  };
  for (int64_t row = 0; row < image.height; ++row) {
    for (int64_t column = 0; column < image.width; ++column) {
      const double across = static_cast<double>(column) + 0.5;
      const double down = static_cast<double>(row) + 0.5;
      const double x = matrix[0] * across + matrix[1] * down + matrix[2];
      const double y = matrix[3] * across + matrix[4] * down + matrix[5];
      float* const to = spare.at(row, column);
      if (sampling == Sampling::nearest) {
        add(to, y, x, 1);
        continue;
      }
      const double top = std::floor(y - 0.5);
      const double left = std::floor(x - 0.5);
      for (const double near_y : {top + 0.5, top + 1.5}) {
        for (const double near_x : {left + 0.5, left + 1.5})
          add(to, near_y, near_x, (1 - std::abs(near_y - y)) * (1 - std::abs(near_x - x)));
      }
    }
  }
  std::swap(image, spare);
}

void rotate(Image& image, double degrees, Sampling sampling, Image& spare) {
  const double cos = std::cos(degrees * std::numbers::pi / 180);
  const double sin = std::sin(degrees * std::numbers::pi / 180);
  const double x = static_cast<double>(image.width) / 2;
  const double y = static_cast<double>(image.height) / 2;
  warp(image, {cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y}, sampling, spare);
}

}  // namespace gradus
