#pragma once

#include <span>

#include "gradus/graph.h"
#include "settings/run_config.h"

namespace gradus {

/// What a model's logits mean, and how they are scored: here, one class for each picture.
///
/// Targets are [N, classes] as in a Batch, so mixing, class weights and bad files need no case of their own.
/// Each result is [N], and is weighted as the targets are.
class Task {
 public:
  explicit Task(const RunConfig& config) : label_smoothing_(config.loss.label_smoothing) {}

  static Value weights(Value targets);
  /// Cross-entropy.
  Value losses(Value logits, Value targets) const;
  /// The weight of the targets among the `k` highest logits. Of equal logits, the first comes first.
  static Value hits(Value logits, Value targets, int64_t k);

  /// For one example.
  static std::vector<double> probabilities(std::span<const float> logits);

 private:
  double label_smoothing_;
};

}  // namespace gradus
