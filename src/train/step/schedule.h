#pragma once

#include "gradus/optim.h"
#include "settings/settings.h"

namespace gradus {

/// Whether the momentum follows the schedule, and so is an input of the step.
bool cycles_momentum(const Settings& settings);

/// The rate and the momentum of each update of a run, as the settings describe them.
class RunSchedule {
 public:
  RunSchedule() = default;
  /// Refuses settings that do not fit each other.
  RunSchedule(const Settings& settings, int64_t updates_per_epoch, int64_t total_updates);

  /// After so many cuts for a plateau.
  double rate(int64_t update, int64_t cuts) const;
  double momentum(int64_t update) const { return momentum_(update - update % interval_); }

 private:
  optim::Schedule rate_, momentum_;
  int64_t interval_ = 1;
  double factor_ = 1;
  double least_ = 0;
};

}  // namespace gradus
