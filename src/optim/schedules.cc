#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "optim/catalog.h"

namespace gradus::optim {
namespace {

/// A time that should be a whole number may fall short of it by this much.
constexpr double kRounding = 1e-9;

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

double half_cosine(double from, double to, double done) {
  return to + (from - to) * (1 + std::cos(std::numbers::pi * done)) / 2;
}

double periods(const ScheduleOptions& given, int64_t update) {
  const double done = ratio(update, given.updates_per_epoch) / given.period_epochs;
  return given.staircase ? std::floor(done + kRounding) : done;
}

Schedule constant(const ScheduleOptions& given) { return constant_schedule(given.peak); }

Schedule warmup_cosine(const ScheduleOptions& given) {
  const int64_t warmup = std::llround(given.warmup_epochs * static_cast<double>(given.updates_per_epoch));
  return warmup_cosine_schedule({given.peak, warmup, given.total_updates, given.end});
}

Schedule exponential(const ScheduleOptions& given) {
  return [=](int64_t update) { return given.peak * std::pow(given.factor, periods(given, update)); };
}

Schedule inverse_time(const ScheduleOptions& given) {
  return [=](int64_t update) { return given.peak / (1 + periods(given, update)); };
}

Schedule polynomial(const ScheduleOptions& given) {
  return [=](int64_t update) {
    const double left = std::max(1 - ratio(update, given.total_updates), 0.0);
    return given.end + (given.peak - given.end) * std::pow(left, given.power);
  };
}

Schedule multi_step(const ScheduleOptions& given) {
  return [=](int64_t update) {
    const double epochs = ratio(update, given.updates_per_epoch) + kRounding;
    const auto passed = std::ranges::upper_bound(given.milestones, epochs) - given.milestones.begin();
    if (passed > 0 && !given.rates.empty()) return given.rates[passed - 1];
    return given.peak * std::pow(given.factor, passed);
  };
}

Schedule one_cycle(const ScheduleOptions& given) {
  return two_cosines(given, given.peak / 25, given.peak, given.peak / 25e4);
}
Schedule flat_cosine(const ScheduleOptions& given) {
  return two_cosines(given, given.peak, given.peak, given.peak / 1e6);
}

/// From 1e-6 at the first update to 10 at the last.
Schedule sweep(const ScheduleOptions& given) {
  const int64_t last = std::max<int64_t>(given.total_updates - 1, 1);
  return [=](int64_t update) { return 1e-6 * std::pow(1e7, ratio(update, last)); };
}

constexpr auto kSchedules = std::to_array<NamedSchedule>({
    {"constant", "", constant},
    {"warmup_cosine", "warmup_epochs final_learning_rate", warmup_cosine},
    {"exponential", "factor period_epochs staircase", exponential},
    {"inverse_time", "period_epochs staircase", inverse_time},
    {"polynomial", "power final_learning_rate", polynomial},
    {"multi_step", "milestones factor learning_rates", multi_step},
    {"plateau", "factor patience min_delta", constant},  // The trainer makes the cuts.
    {"one_cycle", "anneal_after min_momentum max_momentum", one_cycle},
    {"flat_cosine", "anneal_after", flat_cosine},
    {"lr_finder", "", sweep},
});

}  // namespace

std::span<const NamedSchedule> schedules() { return kSchedules; }

Schedule constant_schedule(double rate) {
  return [=](int64_t) { return rate; };
}

Schedule warmup_cosine_schedule(const WarmupCosine& options) {
  return [=](int64_t update) {
    const auto now = static_cast<double>(update);
    const auto warmup = static_cast<double>(options.warmup_updates);
    if (now < warmup) return options.peak * now / warmup;
    const double decay = std::max(static_cast<double>(options.total_updates) - warmup, 1.0);
    return half_cosine(options.peak, options.end, std::min((now - warmup) / decay, 1.0));
  };
}

Schedule two_cosines(const ScheduleOptions& options, double start, double turn, double end) {
  const auto total = static_cast<double>(options.total_updates);
  const double first = total * options.anneal_after;
  return [=](int64_t update) {
    const auto now = static_cast<double>(update);
    if (now < first) return half_cosine(start, turn, now / first);
    return half_cosine(turn, end, std::min((now - std::ceil(first) + 1) / (total - first), 1.0));
  };
}

}  // namespace gradus::optim
