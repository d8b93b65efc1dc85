#include "train/step/schedule.h"

#include <algorithm>
#include <cmath>

#include "base/table.h"
#include "optim/catalog.h"

namespace gradus {

bool cycles_momentum(const OptimizerConfig& optimizer, const ScheduleConfig& schedule) {
  return schedule.name == "one_cycle" && optimizer.name == "sgd" && optimizer.momentum > 0;
}

RunSchedule::RunSchedule(const OptimizerConfig& optimizer, const ScheduleConfig& schedule,
                         int64_t updates_per_epoch, int64_t total_updates)
    : interval_(schedule.interval == "epoch" ? updates_per_epoch : 1),
      factor_(schedule.factor),
      least_(std::min(schedule.min_learning_rate, optimizer.learning_rate)) {
  if (const std::optional<double> epochs = schedule.length_epochs)
    last_ = std::max<int64_t>(1, std::llround(*epochs * static_cast<double>(updates_per_epoch)));
  for (const ParameterGroup& group : optimizer.groups) {
    if (group.schedule || optimizer.learning_rate == 0) {
      const RunSchedule own(group.optimizer, group.schedule.value_or(schedule), updates_per_epoch,
                            total_updates);
      groups_.emplace_back([own](int64_t update, double) { return own.rate(update, 0); });
    } else {
      groups_.emplace_back([ratio = group.optimizer.learning_rate / optimizer.learning_rate](
                               int64_t, double rate) { return ratio * rate; });
    }
  }
  const optim::ScheduleOptions options{.updates_per_epoch = updates_per_epoch,
                                       .total_updates = schedule.length_epochs ? last_ : total_updates,
                                       .peak = optimizer.learning_rate,
                                       .end = schedule.final_learning_rate,
                                       .warmup_epochs = schedule.warmup_epochs,
                                       .factor = schedule.factor,
                                       .period_epochs = schedule.period_epochs,
                                       .staircase = schedule.staircase,
                                       .power = schedule.power,
                                       .milestones = schedule.milestones,
                                       .rates = schedule.learning_rates,
                                       .anneal_after = schedule.anneal_after};
  rate_ = find_named(optim::schedules(), schedule.name)->make(options);
  momentum_ =
      cycles_momentum(optimizer, schedule)
          ? optim::two_cosines(options, schedule.max_momentum, schedule.min_momentum, schedule.max_momentum)
          : optim::constant_schedule(optimizer.momentum);
}

double RunSchedule::rate(int64_t update, int64_t lr_reductions) const {
  return std::max(rate_(time_of(update)) * std::pow(factor_, lr_reductions), least_);
}

GroupRates RunSchedule::group_rates(int64_t update, int64_t lr_reductions) const {
  GroupRates rates{};
  for (size_t i = 0; i < groups_.size(); ++i)
    rates[i] = static_cast<float>(groups_[i](update, rate(update, lr_reductions)));
  return rates;
}

}  // namespace gradus
