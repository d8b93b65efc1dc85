#pragma once

#include "train/run/experiment.h"

// A checkpoint holds a run's variables and its Progress. docs/checkpoints.md gives the format.
namespace gradus {

void save_checkpoint(const fs::path& path, Experiment& experiment);
/// For an experiment that already has the checkpoint's progress.
void restore_variables(ModelFile& checkpoint, Experiment& experiment);
/// About the size of the experiment's largest checkpoint.
int64_t checkpoint_bytes(const Experiment& experiment);

}  // namespace gradus
