#include "train/resolve/time_limit.h"

#include <array>
#include "base/error.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "train/resolve/steps.h"
#include "train/setup/device.h"
#include "train/setup/model.h"
#include "train/setup/weights_source.h"

namespace gradus {
namespace {

constexpr int64_t kMaxEpochsInTime = 100;
constexpr int64_t kSmallestSide = 64;
/// The rest of the limit is left for the error of the estimate.
constexpr double kPlannedShare = 0.85;

/// A run as it would be with these settings.
struct Trial {
  Trial(Settings given, Dataset source, int threads)
      : data(std::move(source)), config([&] {
          given.set("threads", threads);
          begin_recipe(given, data);
          return resolve_remaining(std::move(given), data);
        }()) {}

  /// Of training on one example.
  double flops(const Shape& size) const {
    RunConfig resized = config;
    resized.model.input_size = size;
    const Census census = census_of(resized, {size[0], size[1], config.image[2]});
    const int64_t muon_steps = config.optimizer.name == "muon" ? config.optimizer.newton_schulz_steps : 0;
    return 3 * static_cast<double>(census.flops) + muon_flops_per_example(config, census, muon_steps);
  }

  Dataset data;
  RunConfig config;
};

/// The sizes to try, from the run's own down. They shrink only if the transforms follow model.input_size.
std::vector<Shape> sizes_to_try(const Settings& given, const Trial& trial) {
  const Model& model = model_of(trial.config);
  std::vector<Shape> sizes{trial.config.model.input_size};
  const auto is_given = [&](const char* name) { return given.is_given(name); };
  if (std::ranges::any_of(std::array{"model.input_size", "data.train_transforms", "data.val_transforms"},
                          is_given) ||
      given.own_model || !trial.data.train.read ||
      (trial.config.model.weights && !hub_config_of(*trial.config.model.weights)))
    return sizes;
  const int64_t stride = model.patch > 0 ? model.patch : 32;
  for (int64_t side = (std::ranges::min(sizes[0]) - 1) / stride * stride; side >= kSmallestSide;
       side -= stride)
    sizes.push_back({side, side});
  return sizes;
}

/// The settings to add, or the seconds that the least of them needs.
Json choose_for_time(const Settings& given, const Dataset& data, int threads, int ranks,
                     const Estimator& estimate) {
  const Stopwatch watch;
  const Trial trial(given, data, threads);
  const RunConfig& config = trial.config;
  const Estimate measured = estimate(config, trial.data);
  const double limit =
      kPlannedShare * parse_seconds(config.time_limit.value_or("")).value_or(0) - watch.seconds();
  const bool picks_epochs =
      !config.is_probe() && !given.is_given("num_epochs") && config.num_train_steps <= 0;
  const auto fewest = static_cast<double>(std::max<int64_t>(1, std::ssize(config.resizing.scales)));
  double needed = 0;
  for (const Shape& size : sizes_to_try(given, trial)) {
    const double scale =
        size == config.model.input_size ? 1 : trial.flops(size) / trial.flops(config.model.input_size);
    const auto seconds = [&](const Estimate::Time& time) {
      return (scale * time.computing + time.loading) / ranks + time.writing;
    };
    const double epoch = seconds(measured.in_epochs) / static_cast<double>(config.num_epochs);
    needed =
        seconds(measured.once) + epoch * (picks_epochs ? fewest : static_cast<double>(config.num_epochs));
    if (needed > limit) continue;
    Json choice = Json::object();
    if (scale != 1) choice["model.input_size"] = size;
    if (picks_epochs)
      choice["num_epochs"] =
          static_cast<int64_t>(std::min<double>(kMaxEpochsInTime, (limit - seconds(measured.once)) / epoch));
    return choice;
  }
  return (needed + watch.seconds()) / kPlannedShare;
}

}  // namespace

Settings within_time_limit(const Settings& given, const Dataset& data, const Ranks& ranks,
                           const Estimator& estimate) {
  const int threads = cpus_of(RunConfig(given), ranks).threads;
  const Json choice = Json::parse(ranks.from_leader(
      ranks.leads() ? choose_for_time(given, data, threads, ranks.size(), estimate).dump() : ""));
  if (choice.is_number()) {
    throw error(given.place("time_limit"), "{} is too short: the run needs about {}",
                given.get<std::string>("time_limit"), rough_duration(choice))
        .fix("allow more time, or choose a smaller model or fewer examples");
  }
  Settings settings = given;
  settings.set("recipe", chosen_recipe(given, data));  // The epochs that are picked must not decide it.
  for (const auto& [name, value] : choice.items()) settings.take(name, value, "time_limit");
  begin_recipe(settings, data);
  return settings;
}

}  // namespace gradus
