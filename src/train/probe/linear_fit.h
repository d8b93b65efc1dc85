#pragma once

#include "train/probe/features.h"
#include "train/storage/outcomes.h"

namespace gradus {

/// What a fit takes over from an earlier classifier.
struct Prior {
  Tensor weight, bias;         ///< The penalty pulls toward these. They are zeros for new classes.
  std::vector<bool> is_fixed;  ///< The classes that keep them as they are.
  std::vector<bool> is_seen;   ///< The training examples that it has learned from, which cannot be held out.
};

/// The most memory that fit_linear takes.
int64_t linear_fit_bytes(int64_t examples, int64_t width, int64_t classes, int threads);

/// Fits a logistic regression on standardized features to convergence, with the L2 penalty that has the
/// lowest loss in cross-validation. It is scored on `validation` if that has examples, and else by that
/// cross-validation.
ProbeCheckpoint fit_linear(const RunConfig& config, const std::vector<float>& class_weights,
                           const Features& training, const Features& validation, const Prior& prior,
                           const BackendResources& resources);

}  // namespace gradus
