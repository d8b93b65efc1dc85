#include "data/resample.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/shape.h"

namespace gradus {
namespace {

using Taps = Resampler::Taps;

constexpr int kFractionBits = 22;
constexpr int64_t kLanes = 8;
using Lanes = int32_t __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

/// In source pixels, of which an output covers `scale`, before any widening.
double radius_of(Filter::Kernel kernel, double scale) {
  constexpr std::array<double, kKernelNames.size()> kRadii{1, 2, 0.5, 0.5, 1.5, 3, 5, 2};
  return kRadii[static_cast<size_t>(kernel)] + (kernel == Filter::Kernel::area ? scale / 2 : 0);
}

/// Up to a factor.
double weight_at(Filter::Kernel kernel, double scale, double distance) {
  using enum Filter::Kernel;
  const double x = std::abs(distance);
  const double radius = radius_of(kernel, scale);
  if (kernel == nearest) return 1;
  if (x >= radius) return 0;
  const auto sinc = [](double t) {
    return t == 0 ? 1 : std::sin(std::numbers::pi * t) / (std::numbers::pi * t);
  };
  switch (kernel) {
    case bilinear:
      return 1 - x;
    case bicubic:  // Keys's, with a = -0.5.
      return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
    case area:  // What the output covers of the pixel.
      return std::min({radius - x, scale, 1.0});
    case gaussian:  // With a deviation of 0.5.
      return std::exp(-2 * x * x);
    case mitchell:  // With B = C = 1/3.
      return x < 1 ? (21 * x - 36) * x * x + 16 : ((36 - 7 * x) * x - 60) * x + 32;
    default:
      return sinc(x) * sinc(x / radius);
  }
}

/// Resamples `count` rows from `first` on, and writes each as a column of `to`, so that a second call does
/// the other axis. A vector holds one channel of kLanes rows. `lanes` has room for three such for each input.
[[gnu::target_clones("avx2", "default")]] void resample_transposing(const Picture& from, int64_t first,
                                                                    int64_t count, const Taps& taps,
                                                                    const int32_t* weights, int32_t* lanes,
                                                                    Picture& to) {
  auto* const inputs = reinterpret_cast<Lanes*>(lanes);
  const int64_t begin = taps.begin();
  const int64_t length = taps.end() - begin;
  for (int64_t row = 0; row < count; row += kLanes) {
    const int32_t* rows[kLanes];
    for (int64_t lane = 0; lane < kLanes; ++lane)
      rows[lane] = reinterpret_cast<int32_t*>(from.row(first + std::min(row + lane, count - 1)) + begin);
    for (int64_t x = 0; x < length; ++x) {
      const Lanes pixels{rows[0][x], rows[1][x], rows[2][x], rows[3][x],
                         rows[4][x], rows[5][x], rows[6][x], rows[7][x]};
      for (int c = 0; c < 3; ++c) inputs[3 * x + c] = pixels >> (8 * c) & 255;
    }
    for (int64_t i = 0; i < taps.size(); ++i) {
      const Lanes* input = inputs + 3 * (taps.firsts[i] - begin);
      const int32_t* weight = weights + i * taps.stride;
      const Lanes half = Lanes{} + (1 << (kFractionBits - 1));
      Lanes sums[3]{half, half, half};
      for (int64_t j = 0; j < taps.counts[i]; ++j) {
        for (int c = 0; c < 3; ++c) sums[c] += input[3 * j + c] * weight[j];
      }
      Lanes pixels{};
      for (int c = 0; c < 3; ++c) {
        Lanes byte = sums[c] >> kFractionBits;
        byte = byte < 0 ? 0 : byte;
        pixels |= (byte > 255 ? 255 : byte) << (8 * c);
      }
      std::memcpy(to.row(i) + row, &pixels, sizeof(pixels));
    }
  }
}

[[gnu::target_clones("avx2", "default")]] void to_floats(const Pixel* pixels, int64_t count, float* floats) {
  for (int64_t i = 0; i < count; ++i) {
    for (int c = 0; c < 3; ++c)
      floats[3 * i + c] = static_cast<float>(static_cast<int32_t>(channel_of(pixels[i], c))) / 255;
  }
}

[[gnu::target_clones("avx2", "default")]] void add_bytes(const uint8_t* bytes, float weight,
                                                         std::span<float> sums) {
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * static_cast<float>(bytes[i]);
}

void to_image(const Picture& picture, const Region& region, Image& image) {
  image.resize(region.height, region.width, 3);
  for (int64_t row = 0; row < region.height; ++row)
    to_floats(picture.row(region.top + row) + region.left, region.width, image.at(row, 0));
}

/// Resamples the middle axis of [outer, from, inner].
void resample_axis(const float* input, float* output, int64_t outer, int64_t from, const Taps& taps,
                   int64_t inner) {
  std::fill_n(output, outer * taps.size() * inner, 0.0F);
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t i = 0; i < taps.size(); ++i, output += inner) {
      for (int64_t j = 0; j < taps.counts[i]; ++j) {
        const auto weight = static_cast<float>(taps.weights[i * taps.stride + j]);
        const float* term = input + (o * from + taps.firsts[i] + j) * inner;
        for (int64_t k = 0; k < inner; ++k) output[k] += weight * term[k];
      }
    }
  }
}

}  // namespace

std::pair<int64_t, int64_t> Stretch::reach(Filter filter) const {
  const double radius = std::max(radius_of(filter.kernel, 1), 2.0);
  const double margin = is_resized() || filter.blurs() ? radius * std::max(scale(), 1.0) + 1 : 0;
  const int64_t begin = std::max<int64_t>(0, std::llround(static_cast<double>(first) * scale() - margin));
  const int64_t end =
      std::min<int64_t>(length, std::llround(static_cast<double>(first + count) * scale() + margin));
  return {start + begin, end - begin};
}

void Resampler::Taps::fill(const Stretch& axis, Filter filter, int64_t origin, int64_t shrink, int64_t size) {
  const auto real = [](int64_t whole) { return static_cast<double>(whole); };
  const double scale = axis.scale() / real(shrink);
  const double widening = filter.widens() ? std::max(scale, 1.0) : 1;
  const double radius = radius_of(filter.kernel, scale) * widening;
  const int64_t start = axis.start - origin;
  const int64_t lowest = std::max<int64_t>(0, start / shrink);
  const int64_t highest = std::min(size, ceil_div(start + axis.length, shrink));
  stride = 2 * static_cast<int64_t>(std::ceil(radius)) + 1;
  firsts.resize(axis.count);
  counts.resize(axis.count);
  weights.resize(axis.count * stride);
  for (int64_t i = 0; i < axis.count; ++i) {
    const double centre = real(start) / real(shrink) + (real(axis.first + i) + 0.5) * scale;
    firsts[i] = std::max<int64_t>(lowest, std::llround(centre - radius));
    counts[i] = std::min<int64_t>(highest, std::llround(centre + radius)) - firsts[i];
    if (filter.kernel == Filter::Kernel::nearest) counts[i] = 1;  // However the two ends were rounded.
    double* const own = &weights[i * stride];
    double total = 0;
    for (int64_t j = 0; j < counts[i]; ++j)
      total += own[j] =
          weight_at(filter.kernel, scale, (real(firsts[i] + j) - centre + 0.5) * (1 / widening));
    for (int64_t j = 0; j < counts[i]; ++j) own[j] /= total;
  }
}

int64_t Resampler::working_bytes(const Region& region, int64_t height, int64_t width) {
  constexpr int64_t kTapsAndLanes = 160;  // For each row and each column.
  return int64_t{sizeof(Pixel)} * width * (region.height + height) +
         kTapsAndLanes * (region.height + region.width);
}

void Resampler::reserve(int64_t side) {
  for (Taps* taps : {&down_, &across_}) {
    taps->firsts.reserve(side);
    taps->counts.reserve(side);
    taps->weights.reserve(13 * side);  // count * stride <= count * (10 * widening + 3)
  }
}

void Resampler::resample(const Picture& picture, const Coverage& coverage, const Stretch& rows,
                         const Stretch& columns, Filter filter, Image& result) {
  if (!rows.is_resized() && !columns.is_resized() && !filter.blurs()) {
    return to_image(picture,
                    {rows.start + rows.first - coverage.top, columns.start + columns.first - coverage.left,
                     rows.count, columns.count},
                    result);
  }
  const auto pass = [&](const Picture& from, int64_t first, int64_t count, const Taps& taps, Picture& to) {
    fixed_weights_.resize(taps.weights.size());
    std::ranges::transform(taps.weights, fixed_weights_.begin(), [](double weight) {
      return static_cast<int32_t>(weight * (1 << kFractionBits) + std::copysign(0.5, weight));
    });
    lanes_.resize(3 * kLanes * (taps.end() - taps.begin()));
    to.resize(taps.size(), round_up(count, kLanes));
    resample_transposing(from, first, count, taps, fixed_weights_.data(), lanes_.data(), to);
  };
  down_.fill(rows, filter, coverage.top, coverage.shrink, picture.height());
  across_.fill(columns, filter, coverage.left, coverage.shrink, picture.width());
  if (!filter.widens()) return resample_exactly(picture, result);
  const int64_t top = down_.begin();
  pass(picture, top, down_.end() - top, across_, halfway_);
  for (int64_t& first : down_.firsts) first -= top;
  pass(halfway_, 0, columns.count, down_, finished_);
  to_image(finished_, {0, 0, rows.count, columns.count}, result);
}

void Resampler::resample_exactly(const Picture& picture, Image& result) {
  constexpr int64_t kBytes = sizeof(Pixel);
  const int64_t left = across_.begin();
  result.resize(down_.size(), across_.size(), 3);
  for (int64_t row = 0; row < down_.size(); ++row) {
    line_.assign(kBytes * (across_.end() - left), 0.0F);
    for (int64_t j = 0; j < down_.counts[row]; ++j) {
      add_bytes(reinterpret_cast<const uint8_t*>(picture.row(down_.firsts[row] + j) + left),
                static_cast<float>(down_.weights[row * down_.stride + j]), line_);
    }
    for (int64_t i = 0; i < across_.size(); ++i) {
      const float* const terms = &line_[kBytes * (across_.firsts[i] - left)];
      std::array<float, kBytes> sums{};
      for (int64_t j = 0; j < across_.counts[i]; ++j) {
        const auto weight = static_cast<float>(across_.weights[i * across_.stride + j]);
        for (int64_t c = 0; c < kBytes; ++c) sums[c] += weight * terms[kBytes * j + c];
      }
      for (float& sum : sums) sum /= 255;
      std::copy_n(sums.begin(), 3, result.at(row, i));
    }
  }
}

void Resampler::resample(Image& image, const Stretch& rows, const Stretch& columns, Filter filter,
                         Image& spare) {
  down_.fill(rows, filter, 0, 1, image.height);
  across_.fill(columns, filter, 0, 1, image.width);
  spare.resize(image.height, columns.count, image.channels);
  resample_axis(image.pixels.data(), spare.pixels.data(), image.height, image.width, across_, image.channels);
  image.resize(rows.count, columns.count, image.channels);
  resample_axis(spare.pixels.data(), image.pixels.data(), 1, spare.height, down_,
                image.width * image.channels);
}

}  // namespace gradus
