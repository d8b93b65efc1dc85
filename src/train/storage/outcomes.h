#pragma once

#include <optional>
#include <span>

#include "data/dataset.h"
#include "formats/safetensors.h"
#include "train/storage/confidence.h"
#include "train/storage/findings.h"

namespace gradus {

/// How a model did on one example.
struct Outcome {
  /// The temperature changes only the probability.
  static Outcome of(std::span<const float> logits, const Split& split, int64_t index, double temperature = 1);
  bool is_scored() const { return predicted >= 0; }

  int32_t predicted = -1;
  int32_t rank = 0;       ///< How many classes come before the label. Of equal logits, the first comes first.
  float loss = 0;         ///< The cross-entropy.
  float probability = 0;  ///< Of the predicted class, or 0 if it is not known.
  /// With several labels, these and the loss say it all, and `predicted` is only the likeliest.
  std::vector<float> logits;
};

/// A linear classifier that was fitted on frozen features, with its score. docs/checkpoints.md gives its
/// format.
struct ProbeCheckpoint {
  /// Nothing if there is no such file, or after a warning if it is damaged.
  static std::optional<ProbeCheckpoint> read(const fs::path& path);
  void write(const fs::path& path) const;

  Tensor weight = 0.0, bias = 0.0;  ///< [features, classes] and [classes]
  double inverse_penalty = 0;       ///< scikit-learn's C.
  /// Whether the outcomes are those of the training split, each from a classifier that did not see the
  /// example. If not, they are those of the validation split.
  bool is_cross_validated = false;
  std::vector<Outcome> outcomes;
  std::vector<double> thresholds;  ///< With several labels, from the cross-validation.
  Confidence confidence;
  Findings findings;
};

}  // namespace gradus
