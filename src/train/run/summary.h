#pragma once

#include "train/run/experiment.h"

namespace gradus {

/// The lines that a run opens with. The checkpoint is the one that it resumes, or null.
std::vector<std::string> summary_of(const Experiment& experiment, const ModelFile* checkpoint,
                                    const std::vector<std::string>& notes);

}  // namespace gradus
