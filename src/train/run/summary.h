#pragma once

#include "train/probe/probe.h"
#include "train/run/experiment.h"

// The lines that a run opens with.
namespace gradus {

/// The checkpoint is the one that it resumes, or null.
std::vector<std::string> summary_of(const Experiment& experiment, const ModelFile* checkpoint,
                                    const std::vector<std::string>& notes);
std::vector<std::string> summary_of(const Probe& probe, const std::vector<std::string>& notes);

}  // namespace gradus
