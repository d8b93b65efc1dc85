#include "train/bench.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "base/table.h"
#include "data/sources/sources.h"
#include "models/models.h"
#include "train/experiment.h"
#include "train/ranks/agreement.h"
#include "train/setup/resolve.h"

namespace gradus {
namespace {

constexpr int kWarmUpUpdates = 2;
constexpr size_t kFewestUpdates = 3;

Dataset data_for(Settings& settings) {
  const Model* model = find_named(models(), settings.find<std::string>("model.name").value_or(""));
  if (model == nullptr || settings.is_given("data.source") || settings.is_given("data.download_dir"))
    return open_data(settings);
  const Shape size = settings.find<Shape>("model.input_size").value_or(model->input);
  if (!settings.is_given("data.classes")) settings.fill_in("model.num_classes", model->classes);
  Dataset data = draw_shapes({size[0], size[1], model->input[2]});
  const auto classes =
      settings.find<int32_t>("model.num_classes").value_or(settings.get("data.classes").size());
  for (Split* split : {&data.train, &data.validation}) {
    for (int32_t& label : split->labels) label %= classes;
  }
  return data;
}

}  // namespace

BenchResult bench(Settings settings, double seconds, bool with_profile, const Ranks& ranks) {
  check_settings(settings);
  Dataset data = data_for(settings);
  resolve(settings, data, ranks);
  check_agreement(settings, data, ranks);
  Experiment experiment(std::move(settings), std::move(data), ranks);
  const Batch* batch = nullptr;
  const auto load_once = [&](const Position& slice) -> const Batch& {
    if (batch == nullptr || batch->size() != slice.count)
      batch = &experiment.train_loader.load(0, 0, slice.count);
    return *batch;
  };

  int64_t steps = 0;
  std::optional<Experiment::Started> last;  // As in a run, a GPU computes while the next step starts.
  const auto time_update = [&] {
    const Stopwatch watch;
    steps = 0;
    for (bool closed = false; !closed;) {
      const Position at = experiment.timeline.at(steps);
      const Experiment::Started next = experiment.start(at, load_once);
      if (last) experiment.finish(*last);
      last = next;
      steps += at.steps;
      closed = at.closes_update;
    }
    return watch.seconds();
  };
  for (int i = 0; i < kWarmUpUpdates; ++i) time_update();
  experiment.resources.profile->recording = with_profile;
  std::vector<double> times;
  for (double spent = 0; ranks.any(spent < seconds || times.size() < kFewestUpdates);)
    spent += times.emplace_back(time_update());
  std::ranges::sort(times);

  return {.model = experiment.settings.get<std::string>("model.name"),
          .batch = bind_batch(experiment.programs.images.shape(),
                              experiment.timeline.at(0).count / experiment.timeline.at(0).steps),
          .processes = ranks.size(),
          .threads = experiment.cpus.threads,
          .steps = steps * std::ssize(times),
          .median_seconds = times[times.size() / 2] / static_cast<double>(steps),
          .least_seconds = times[0] / static_cast<double>(steps),
          .planned_bytes = experiment.memory.peak_bytes,
          .peak_bytes = peak_resident_bytes(),
          .profile = *experiment.resources.profile,
          .limits = with_profile ? cpu::measure_limits(*experiment.resources.pool) : cpu::Limits{}};
}

}  // namespace gradus
