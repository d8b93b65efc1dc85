#pragma once

#include <span>

#include "train/run/experiment.h"
#include "train/run/observer.h"

namespace gradus {

/// Trains from where the experiment stands, and evaluates after each pass. Returns true at the end of the
/// timeline or where an observer ends the run, and false where a signal stops it before that.
bool run_loop(Experiment& experiment, std::span<Observer* const> observers);

}  // namespace gradus
