#pragma once

#include "train/report/review.h"
#include "train/run/experiment.h"

namespace gradus {

/// The most training pictures that a run takes through its result, for the summary of their features.
inline constexpr int64_t kSummarizedPictures = 512;

/// Fills in the outcomes of the run's present weights on the validation images that it evaluates, and their
/// confidence. A summary of the features that the result already has is kept.
void measure_result(Experiment& run, Result& result);

}  // namespace gradus
