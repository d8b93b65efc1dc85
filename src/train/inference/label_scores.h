#pragma once

#include "data/dataset.h"
#include "train/ranks/ranks.h"
#include "train/storage/outcomes.h"

// Scores and decisions for task multi_label, where each label is a question of yes or no.
namespace gradus {

/// For each label, the area under its curve of precision against recall, as scikit-learn's
/// average_precision_score takes it. Nothing for a label without examples.
std::vector<std::optional<double>> average_precisions(const std::vector<Outcome>& outcomes,
                                                      const Split& split, int64_t classes);

/// For each label, the probability from which it counts as present: the one with the best F1 on these
/// held-out examples. It stays at one half if that does as well, or if there are too few examples to tell.
std::vector<double> choose_thresholds(const std::vector<Outcome>& outcomes, const Split& split,
                                      int64_t classes);

/// The labels whose probabilities reach their thresholds, in ascending order.
std::vector<int32_t> labels_found(std::span<const double> probabilities, std::span<const double> thresholds);
std::vector<int32_t> labels_found(const Outcome& outcome, std::span<const double> thresholds);

/// Gives every rank the outcomes that the others have scored.
void share_outcomes(std::vector<Outcome>& outcomes, const Split& split, int64_t classes, const Ranks& ranks);

}  // namespace gradus
