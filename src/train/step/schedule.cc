#include "train/step/schedule.h"

#include <algorithm>
#include <cmath>

#include "base/table.h"
#include "optim/catalog.h"

namespace gradus {
namespace {

void check_milestones(const Settings& settings, const optim::ScheduleOptions& options) {
  const std::string place = settings.place("schedule.milestones");
  if (options.milestones.empty())
    throw error(place, "a multi_step schedule needs some").fix("list the epochs, as in [30, 60]");
  if (!std::ranges::is_sorted(options.milestones))
    throw error(place, "they do not rise").fix("put them in order");
  if (!options.rates.empty() && options.rates.size() != options.milestones.size()) {
    throw error(settings.place("schedule.learning_rates"), "has {} rates for {} milestones",
                options.rates.size(), options.milestones.size())
        .fix("give one for each; optimizer.learning_rate holds until the first");
  }
}

}  // namespace

bool cycles_momentum(const Settings& settings) {
  return settings.get("schedule.name") == "one_cycle" && settings.get("optimizer.name") == "sgd" &&
         settings.get<double>("optimizer.momentum") > 0;
}

RunSchedule::RunSchedule(const Settings& settings, int64_t updates_per_epoch, int64_t total_updates) {
  const auto number = [&](const char* key) { return settings.get<double>(std::string("schedule.") + key); };
  const auto list = [&](const char* key) {
    return settings.find<std::vector<double>>(key).value_or(std::vector<double>());
  };
  const optim::ScheduleOptions options{.updates_per_epoch = updates_per_epoch,
                                       .total_updates = total_updates,
                                       .peak = settings.get<double>("optimizer.learning_rate"),
                                       .end = number("final_learning_rate"),
                                       .warmup_epochs = number("warmup_epochs"),
                                       .factor = number("factor"),
                                       .period_epochs = number("period_epochs"),
                                       .staircase = settings.get<bool>("schedule.staircase"),
                                       .power = number("power"),
                                       .milestones = list("schedule.milestones"),
                                       .rates = list("schedule.learning_rates"),
                                       .anneal_after = number("anneal_after")};
  const auto name = settings.get<std::string>("schedule.name");
  if (name == "multi_step") check_milestones(settings, options);
  rate_ = find_named(optim::schedules(), name)->make(options);
  momentum_ = cycles_momentum(settings)
                  ? optim::two_cosines(options, number("max_momentum"), number("min_momentum"),
                                       number("max_momentum"))
                  : optim::constant_schedule(settings.get<double>("optimizer.momentum"));
  if (settings.get("schedule.interval") == "epoch") interval_ = updates_per_epoch;
  factor_ = options.factor;
  least_ = std::min(number("min_learning_rate"), options.peak);
}

double RunSchedule::rate(int64_t update, int64_t cuts) const {
  return std::max(rate_(update - update % interval_) * std::pow(factor_, cuts), least_);
}

}  // namespace gradus
