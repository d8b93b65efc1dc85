#pragma once

#include "gradus/optim.h"

namespace gradus::optim {

/// All that the named schedules are made from. docs/optimizers.md has their formulas.
struct ScheduleOptions {
  int64_t updates_per_epoch = 1;
  int64_t total_updates = 1;
  double peak = 0;
  double end = 0;
  double warmup_epochs = 0;
  double factor = 1;
  double period_epochs = 1;
  bool staircase = false;
  double power = 1;
  std::vector<double> milestones;  ///< In epochs, rising.
  std::vector<double> rates;       ///< One for each milestone, or none.
  double anneal_after = 0;         ///< A part of the run.
};

/// Half a cosine from `start` to `turn` in the first part of the run, and another from there to `end`.
Schedule two_cosines(const ScheduleOptions& options, double start, double turn, double end);

}  // namespace gradus::optim
