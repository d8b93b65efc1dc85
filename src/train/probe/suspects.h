#pragma once

#include "train/storage/findings.h"

namespace gradus {

/// Keeps the examples whose labels a classifier that has not seen them believes least.
class SuspectList {
 public:
  /// With several labels, the probabilities have `thresholds`, and the score is that of the worst label.
  void add(const ExampleId& example, const Split& split, std::span<const double> probabilities,
           const std::vector<double>& thresholds);
  /// Those that are more likely wrong than right, at least the first 50 and at most 10,000.
  std::vector<Findings::Suspect> most_suspect() &&;

 private:
  void keep_first(size_t count);

  std::vector<Findings::Suspect> suspects_;
};

}  // namespace gradus
