#pragma once

#include "train/experiment.h"

namespace gradus {

/// The lines that a run opens with.
std::vector<std::string> summary_of(const Experiment& experiment, const std::vector<std::string>& notes);

}  // namespace gradus
