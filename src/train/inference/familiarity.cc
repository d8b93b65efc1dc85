#include "train/inference/familiarity.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace gradus {
namespace {

constexpr int64_t kMaxSampleNumbers = 1 << 19;
constexpr int64_t kMaxSummaryNumbers = 1 << 16;
constexpr int64_t kExamplesPerCluster = 8;
constexpr int kRounds = 6;
constexpr double kFamiliarShare = 0.97;

/// In eight sums, which the compiler can keep in vectors.
float dot(const float* a, const float* b, int64_t count) {
  std::array<float, 8> sums{};
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    for (int lane = 0; lane < 8; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a + i, a + count, b + i, std::reduce(sums.begin(), sums.end()));
}

void scale_to_unit(std::span<float> row) {
  const float length = std::sqrt(dot(row.data(), row.data(), std::ssize(row)));
  for (float& number : row) number = length > 0 && std::isfinite(length) ? number / length : 0;
}

/// The product with the nearest of the centres, and its index.
std::pair<float, int64_t> nearest_centre(std::span<const float> row, const std::vector<float>& centres) {
  const int64_t width = std::ssize(row);
  std::pair<float, int64_t> best{-INFINITY, 0};
  for (int64_t cluster = 0; cluster < std::ssize(centres) / width; ++cluster)
    best = std::max(best, {dot(row.data(), &centres[cluster * width], width), cluster});
  return best;
}

}  // namespace

int64_t FeatureClusters::sample_size(int64_t width) {
  return std::clamp<int64_t>(kMaxSampleNumbers / width, 128, 2048);
}

void FeatureClusters::add(std::span<const float> features, int part) {
  rows_.insert(rows_.end(), features.begin(), features.end());
  scale_to_unit(std::span(rows_).last(width_));
  parts_.push_back(part);
}

std::vector<float> FeatureClusters::centres_without(const std::vector<int64_t>& members, int64_t clusters,
                                                    int part) const {
  std::vector<float> centres(clusters * width_);
  for (int64_t i = 0; i < std::ssize(parts_); ++i) {
    float* centre = &centres[members[i] * width_];
    if (parts_[i] != part) std::transform(centre, centre + width_, row(i).begin(), centre, std::plus());
  }
  for (int64_t cluster = 0; cluster < clusters; ++cluster)
    scale_to_unit(std::span(centres).subspan(cluster * width_, width_));
  return centres;
}

bool FeatureClusters::fit() {
  const int64_t count = std::ssize(parts_);
  if (count < kFewestExamples) return false;
  const int64_t clusters =
      std::min(count / kExamplesPerCluster, std::max<int64_t>(8, kMaxSummaryNumbers / width_));
  std::vector<float> centres;
  for (int64_t cluster = 0; cluster < clusters; ++cluster)
    std::ranges::copy(row(cluster * count / clusters), std::back_inserter(centres));
  std::vector<int64_t> members(count);
  for (int round = 0; round < kRounds; ++round) {
    for (int64_t i = 0; i < count; ++i) members[i] = nearest_centre(row(i), centres).second;
    centres = centres_without(members, clusters, kParts);
  }
  for (int part = 0; part <= kParts; ++part) centres_.push_back(centres_without(members, clusters, part));
  return true;
}

float FeatureClusters::distance_of(std::span<const float> features, std::optional<int> part) const {
  const float length = std::sqrt(dot(features.data(), features.data(), width_));
  const float cosine = nearest_centre(features, centres_[part.value_or(kParts)]).first / length;
  return std::isfinite(cosine) ? 1 - cosine : 1;
}

std::vector<float> FeatureClusters::held_out_distances() const {
  std::vector<float> distances;
  for (int64_t i = 0; i < std::ssize(parts_); ++i) distances.push_back(distance_of(row(i), parts_[i]));
  return distances;
}

FeatureSummary FeatureClusters::summary(std::vector<float> distances) const {
  // The rank that conformal prediction takes, which errs on the safe side for few examples.
  std::ranges::sort(distances);
  const auto rank =
      static_cast<size_t>(std::ceil(kFamiliarShare * static_cast<double>(distances.size() + 1)));
  // Bytes turn a direction a little, which must not make a training picture unfamiliar.
  constexpr double kRounding = 1e-4;
  FeatureSummary summary{
      .width = width_,
      .threshold = std::clamp(distances[std::min(rank, distances.size()) - 1] + kRounding, kRounding, 2.0)};
  const std::vector<float>& centres = centres_.back();
  for (auto centre = centres.begin(); centre != centres.end(); centre += width_) {
    const auto [low, high] = std::minmax_element(centre, centre + width_);
    const float largest = std::max(-*low, *high);
    for (int64_t i = 0; largest > 0 && i < width_; ++i)
      summary.prototypes.push_back(static_cast<int8_t>(std::lrint(127 * centre[i] / largest)));
  }
  return summary;
}

}  // namespace gradus
