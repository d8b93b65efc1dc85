#pragma once

#include "data/dataset.h"

// What is done to labels in the same way, whether examples have one or several.
namespace gradus {

/// Makes it a split whose examples have any number of labels.
void set_label_sets(Split& split, std::vector<std::vector<int32_t>> sets);

/// Gives each label its new number. Of several labels, one whose new number is negative is dropped.
void renumber_labels(Split& split, const std::vector<int32_t>& numbers);

/// Adds a share of an example to a row of a Batch's targets. `class_weights` may be empty.
void add_target(const Split& split, int64_t index, const std::vector<float>& class_weights, float share,
                std::span<float> targets);

/// The examples that have each label.
std::vector<int64_t> label_counts(const Split& split, int64_t classes);

/// For each example, what it is spread by in a hold-out, over folds and in balanced sampling: its class, or
/// the rarest of its labels, or -1 if it has none.
std::vector<int32_t> strata_of(const Split& split);

}  // namespace gradus
