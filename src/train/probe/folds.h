#pragma once

#include "train/probe/standardizer.h"

namespace gradus {

inline constexpr int kFolds = 5;

/// For each example, the fold of the cross-validation that holds it out, or kFolds if none does.
///
/// Each class is spread evenly over the folds, and near-duplicates share one, as does a group of
/// data.group_column. Never held out are the examples that `stays_in` marks, and a class that is one picture
/// and its copies or one group, since nothing would be left to learn it from.
std::vector<int8_t> assign_folds(const Features& features, const Standardizer& standardizer,
                                 const std::vector<bool>& stays_in);

/// Up to a thousand pairs of examples that are nearly one picture and have different labels, the lower index
/// first.
std::vector<std::pair<int64_t, int64_t>> find_copies(const Features& features,
                                                     const Standardizer& standardizer);

}  // namespace gradus
