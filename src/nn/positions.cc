#include "nn/positions.h"

#include <algorithm>
#include <cmath>

#include "ops/channels.h"

namespace gradus {
namespace {

/// Keys's cubic convolution kernel.
double cubic(double x, double a) {
  x = std::abs(x);
  if (x >= 2) return 0;
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

/// [to, from]. Without antialiasing, taps beyond the border take the border's value. With it, they are
/// dropped, and the kernel widens as the grid shrinks.
Tensor bicubic_matrix(int64_t from, int64_t to, bool antialias) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double stretch = antialias ? std::max(scale, 1.0) : 1;
  const Tensor matrix({f32, {to, from}});
  for (int64_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * scale - 0.5;
    const std::span<float> row = matrix.values().subspan(i * from, from);
    double total = 0;
    for (int64_t tap = antialias ? 0 : -2; tap < (antialias ? from : from + 2); ++tap) {
      const double weight = cubic((static_cast<double>(tap) - centre) / stretch, antialias ? -0.5 : -0.75);
      row[std::clamp<int64_t>(tap, 0, from - 1)] += static_cast<float>(weight);
      total += weight;
    }
    for (float& weight : row) weight /= static_cast<float>(total);
  }
  return matrix;
}

}  // namespace

Value resample_positions(Value positions, Size2d from, Size2d to, bool antialias) {
  if (from == to) return positions;
  const int64_t prefix = positions.dim(1) - from.height * from.width;
  const int64_t width = positions.dim(2);
  const auto along = [&](int64_t before, int64_t after, Value grid) {
    return matmul(constant(grid.graph(), bicubic_matrix(before, after, antialias)), grid);
  };
  Value grid = slice(positions, {{}, {prefix, positions.dim(1)}});
  grid = along(from.height, to.height, reshape(grid, {from.height, from.width * width}));
  grid = along(from.width, to.width, reshape(grid, {to.height, from.width, width}));
  const Shape shape{1, prefix + to.height * to.width, width};
  grid = pad_to(reshape(grid, {1, to.height * to.width, width}), shape, {0, prefix, 0});
  return prefix == 0 ? grid : grid + pad_end(slice(positions, {{}, {0, prefix}}), shape);
}

}  // namespace gradus
