#pragma once

#include "gradus/optim.h"
#include "settings/run_config.h"

namespace gradus {

/// Whether the momentum follows the schedule, and so is an input of the step.
bool cycles_momentum(const OptimizerConfig& optimizer, const ScheduleConfig& schedule);

/// The rate and the momentum of each update of a run.
class RunSchedule {
 public:
  RunSchedule() = default;
  RunSchedule(const OptimizerConfig& optimizer, const ScheduleConfig& schedule, int64_t updates_per_epoch,
              int64_t total_updates);

  /// The learning rate, after `lr_reductions` reductions by the plateau schedule.
  double rate(int64_t update, int64_t lr_reductions) const;
  double momentum(int64_t update) const { return momentum_(update - update % interval_); }

 private:
  optim::Schedule rate_, momentum_;
  int64_t interval_ = 1;
  double factor_ = 1;
  double least_ = 0;
};

}  // namespace gradus
