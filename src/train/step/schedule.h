#pragma once

#include <array>

#include "gradus/optim.h"
#include "settings/run_config.h"

namespace gradus {

/// Whether the momentum follows the schedule, and so is an input of the step.
bool cycles_momentum(const OptimizerConfig& optimizer, const ScheduleConfig& schedule);

using GroupRates = std::array<float, kMaxParameterGroups>;

/// The rate and the momentum of each update of a run.
class RunSchedule {
 public:
  RunSchedule() = default;
  RunSchedule(const OptimizerConfig& optimizer, const ScheduleConfig& schedule, int64_t updates_per_epoch,
              int64_t total_updates);

  /// The learning rate, after `lr_reductions` reductions by the plateau schedule.
  double rate(int64_t update, int64_t lr_reductions) const;
  GroupRates group_rates(int64_t update, int64_t lr_reductions) const;
  double momentum(int64_t update) const { return momentum_(time_of(update)); }

 private:
  int64_t time_of(int64_t update) const { return std::min(update - update % interval_, last_); }

  optim::Schedule rate_, momentum_;
  /// For each parameter group: its rate, from the update and the run's rate.
  std::vector<std::function<double(int64_t update, double rate)>> groups_;
  int64_t last_ = INT64_MAX;
  int64_t interval_ = 1;
  double factor_ = 1;
  double least_ = 0;
};

}  // namespace gradus
