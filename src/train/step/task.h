#pragma once

#include <cmath>
#include <span>

#include "gradus/graph.h"
#include "settings/run_config.h"

namespace gradus {

inline double logistic(double logit) { return 1 / (1 + std::exp(-logit)); }

/// What a model's logits mean, and how they are scored: one class for each picture, or any number of labels.
///
/// Targets are as in a Batch, so mixing, class weights and bad files need no case of their own. Each result
/// is [N], and is weighted as the targets are.
class Task {
 public:
  explicit Task(const RunConfig& config)
      : is_multi_label_(config.is_multi_label()), label_smoothing_(config.loss.label_smoothing) {}

  /// With several labels it is 1, or 0 for a bad file, as in PyTorch's BCEWithLogitsLoss.
  Value weights(Value targets) const;
  /// Cross-entropy; with several labels, the mean of their binary cross-entropies.
  Value losses(Value logits, Value targets) const;
  /// The weight of the targets among the `k` highest logits. Of equal logits, the first comes first. With
  /// several labels, whether all logits have the right sign.
  Value hits(Value logits, Value targets, int64_t k) const;

  /// For one example.
  std::vector<double> probabilities(std::span<const float> logits, double temperature = 1) const;

 private:
  bool is_multi_label_;
  double label_smoothing_;
};

}  // namespace gradus
