#pragma once

#include <span>

#include "train/experiment.h"
#include "train/observer.h"

namespace gradus {

/// Trains to the end of the timeline, and evaluates after each epoch.
void run_loop(Experiment& experiment, std::span<Observer* const> observers);

}  // namespace gradus
