#pragma once

#include "train/probe/probe.h"
#include "train/resolve/time_limit.h"
#include "train/run/experiment.h"

// How long a run will take, from timing a few of its batches. That changes the weights.
namespace gradus {

Estimate estimate_of(Experiment& run);
Estimate estimate_of(Probe& probe);

/// An Estimator.
Estimate estimate_time(const RunConfig& config, const Dataset& data);

}  // namespace gradus
