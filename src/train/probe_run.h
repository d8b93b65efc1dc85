#pragma once

#include "train/resolve/resolve.h"
#include "train/run/experiment.h"
#include "train/storage/run_files.h"
#include "train/storage/run_result.h"
#include "train/train.h"

// The two uses of a probe. All ranks must call each together.
namespace gradus {

/// A whole run of the recipe `probe`. Returns its folder on the leader.
fs::path run_probe(Resolved run, const TrainOptions& options, RunClock& clock);

/// Before fine-tuning on new classes, gives the model the classifier of a probe, and saves that. Only the
/// leader has `files`.
void start_from_probe(Experiment& run, const RunFiles* files);

}  // namespace gradus
