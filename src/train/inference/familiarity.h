#pragma once

#include <functional>

#include "train/storage/confidence.h"

// Telling pictures of something else by the distance of their features from those of the training pictures.
namespace gradus {

/// Spherical k-means on an even sample of the training pictures' features.
class FeatureClusters {
 public:
  static constexpr int kParts = 5;
  static constexpr int64_t kFewestExamples = 20;

  /// How many examples are worth adding, at most.
  static int64_t sample_size(int64_t width);

  explicit FeatureClusters(int64_t width) : width_(width) {}
  /// `part` is below kParts. Near-duplicates should share one.
  void add(std::span<const float> features, int part);
  /// Returns false if there are too few examples.
  bool fit();

  /// The cosine distance to the nearest cluster. With a part, the clusters are as they would be without its
  /// examples, so that those are judged as new pictures would be.
  float distance_of(std::span<const float> features, std::optional<int> part = {}) const;
  /// Those of the examples that were added, each without its part.
  std::vector<float> held_out_distances() const;
  /// With the threshold that 97% of these distances of held-out pictures stay within.
  FeatureSummary summary(std::vector<float> distances) const;

 private:
  std::span<const float> row(int64_t index) const { return std::span(rows_).subspan(index * width_, width_); }
  std::vector<float> centres_without(const std::vector<int64_t>& members, int64_t clusters, int part) const;

  int64_t width_;
  std::vector<float> rows_;  // Each of length 1.
  std::vector<int> parts_;
  std::vector<std::vector<float>> centres_;  // Without each part, and then with all.
};

}  // namespace gradus
