#include "train/report/thumbnail.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/shape.h"

namespace gradus {

Thumbnail::Thumbnail(const Tensor& images, int64_t slot, const onnx::Normalization& normalization,
                     int64_t longest_side) {
  const auto [rows, columns, channels] = std::array{images.shape()[1], images.shape()[2], images.shape()[3]};
  const float* image = &images.values()[slot * rows * columns * channels];
  const int64_t side =
      ceil_div(std::max(rows, columns), longest_side);  // Each pixel is the mean of a square.
  height = ceil_div(rows, side);
  width = ceil_div(columns, side);
  for (int64_t i = 0; i < height * width * 3; ++i) {
    const int64_t channel = channels < 3 ? 0 : i % 3;
    float sum = 0;
    for (int64_t tap = 0; tap < side * side; ++tap) {
      const int64_t row = std::min(rows - 1, i / 3 / width * side + tap / side);
      const int64_t column = std::min(columns - 1, i / 3 % width * side + tap % side);
      sum += image[(row * columns + column) * channels + channel];
    }
    const float value = sum / static_cast<float>(side * side) * normalization.deviation[channel] +
                        normalization.mean[channel];
    pixels.push_back(static_cast<uint8_t>(std::lrint(255 * std::clamp(value, 0.0F, 1.0F))));
  }
}

}  // namespace gradus
