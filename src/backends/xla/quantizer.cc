#include "backends/xla/quantizer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "backends/xla/text.h"

namespace gradus::xla {
namespace {

/// Each number of channels up to 4 divides it, so a lane keeps to one channel, and the loops vectorise.
constexpr int64_t kLanes = 48;
using Lanes = std::array<float, kLanes>;

/// Calls visit(position, lane) for each position below `count`.
template <class Visit>
void for_each_lane(int64_t count, Visit visit) {
  int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) visit(first + lane, lane);
  }
  for (int64_t lane = 0; first + lane < count; ++lane) visit(first + lane, lane);
}

bool quantize_image(std::span<const float> image, uint8_t* __restrict codes, std::span<float> lows,
                    std::span<float> steps) {
  const float* __restrict numbers = image.data();
  Lanes low;
  Lanes high;
  Lanes zeros{};  // Unless a number is not finite.
  low.fill(INFINITY);
  high.fill(-INFINITY);
  for_each_lane(std::ssize(image), [&](int64_t i, int64_t lane) {
    low[lane] = std::min(low[lane], numbers[i]);
    high[lane] = std::max(high[lane], numbers[i]);
    zeros[lane] += 0 * numbers[i];
  });
  const int64_t channels = std::ssize(lows);
  for (int64_t lane = kLanes - 1; lane >= channels; --lane) {
    low[lane - channels] = std::min(low[lane - channels], low[lane]);
    high[lane - channels] = std::max(high[lane - channels], high[lane]);
  }
  Lanes scale;
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    const int64_t channel = lane % channels;
    lows[channel] = low[lane] = low[channel];
    steps[channel] = (high[channel] - low[channel]) / 255;
    if (!std::isfinite(steps[channel] + zeros[lane])) return false;
    scale[lane] = std::isnormal(steps[channel]) ? 1 / steps[channel] : 0;
  }
  for_each_lane(std::ssize(image), [&](int64_t i, int64_t lane) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): the number is never negative.
    codes[i] = static_cast<uint8_t>(static_cast<int32_t>((numbers[i] - low[lane]) * scale[lane] + 0.5F));
  });
  return true;
}

}  // namespace

bool Quantizer::suits(const TensorType& type) {
  return type.dtype == f32 && type.shape.size() == 4 && type.shape[3] <= 4 &&
         type.shape[1] * type.shape[2] >= 256;
}

bool Quantizer::encode(std::span<const float> numbers, const Shape& images, ThreadPool& pool) {
  const int64_t count = images[0];
  const int64_t channels = images[3];
  const int64_t length = images[1] * images[2] * channels;
  bytes.resize(numbers.size());
  tables.resize(2 * count * channels);
  std::atomic<bool> is_finite = true;
  pool.for_each(count, [&](int64_t image, int /*thread*/) {
    const auto row = [&](int64_t number) { return std::span(tables).subspan(number * channels, channels); };
    if (!quantize_image(numbers.subspan(image * length, length), &bytes[image * length], row(image),
                        row(count + image)))
      is_finite = false;
  });
  return is_finite;
}

std::string Quantizer::decoder(const Shape& images) {
  Text text;
  const int64_t half = images[0] * images[3];
  const Ssa codes{"%codes", "ui8", images};
  const Ssa both_tables{"%tables", "f32", {2 * half}};
  const auto table = [&](int64_t first) {
    return text.broadcast(
        text.reshape(text.slice(both_tables, {first}, {1}, {half}), {images[0], 1, 1, images[3]}), images);
  };
  const Ssa above = text.each("multiply", {text.convert(codes, "f32"), table(half)});
  return text.as_module({codes.declaration(), both_tables.declaration()},
                        {text.each("add", {above, table(0)})});
}

}  // namespace gradus::xla
