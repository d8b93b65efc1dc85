#include "train/bench.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "train/probe/probe.h"
#include "train/ranks/agreement.h"
#include "train/resolve/resolve.h"
#include "train/run/experiment.h"

namespace gradus {
namespace {

constexpr int kWarmUpUpdates = 2;
constexpr size_t kFewestUpdates = 3;

/// Completes a result that describes the step. An update is `steps` steps, and update() runs one.
BenchResult timed(BenchResult result, const std::function<void()>& update, int64_t steps, double seconds,
                  bool with_profile, const BackendResources& resources, const Ranks& ranks) {
  for (int i = 0; i < kWarmUpUpdates; ++i) update();
  resources.profile->recording = with_profile;
  std::vector<double> times;
  for (double spent = 0; ranks.any(spent < seconds || times.size() < kFewestUpdates);) {
    const Stopwatch watch;
    update();
    spent += times.emplace_back(watch.seconds());
  }
  std::ranges::sort(times);
  result.processes = ranks.size();
  result.threads = resources.pool->size();
  result.steps = steps * std::ssize(times);
  result.median_seconds = times[times.size() / 2] / static_cast<double>(steps);
  result.least_seconds = times[0] / static_cast<double>(steps);
  result.peak_bytes = peak_resident_bytes();
  result.profile = *resources.profile;
  if (with_profile) result.limits = cpu::measure_limits(*resources.pool);
  return result;
}

}  // namespace

BenchResult bench(Settings settings, double seconds, bool with_profile, const Ranks& ranks) {
  Resolved run = resolve_benchmark(std::move(settings), ranks);
  check_agreement(run.config, run.data, ranks);
  if (run.config.is_probe()) {
    Probe probe(run.config, run.data, ranks);
    const Batch& batch = probe.loader.load(0, 0, std::min(probe.loader.size(), probe.network.batch_size()));
    return timed(
        {.model = run.config.model.name,
         .batch = batch.images.shape(),
         .planned_bytes = probe.network.memory().peak_bytes},
        [&] { probe.forward(batch); }, 1, seconds, with_profile, probe.network.resources(), ranks);
  }

  Experiment experiment(std::move(run.config), std::move(run.data), ranks);
  const Batch* batch = nullptr;
  const auto load_once = [&](const Position& micro_batch) -> const Batch& {
    if (batch == nullptr || batch->size() != micro_batch.count)
      batch = &experiment.train_loader.load(0, 0, micro_batch.count);
    return *batch;
  };

  std::vector<Position> positions{experiment.timeline.at(0)};
  int64_t steps = positions[0].steps;
  while (!positions.back().ends_update) steps += positions.emplace_back(experiment.timeline.at(steps)).steps;
  std::optional<Experiment::Started> last;  // As in a run, a GPU computes while the next step starts.
  const auto update = [&] {
    for (const Position& at : positions) {
      const Experiment::Started next = experiment.start(at, load_once);
      if (last) experiment.finish(*last);
      last = next;
    }
  };
  return timed(
      {.model = experiment.config.model.name,
       .batch = bind_batch(experiment.programs.images.shape(), positions[0].count / positions[0].steps),
       .planned_bytes = experiment.memory.peak_bytes},
      update, steps, seconds, with_profile, experiment.resources, ranks);
}

}  // namespace gradus
