#include "train/bench.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "train/ranks/agreement.h"
#include "train/resolve/resolve.h"
#include "train/run/experiment.h"

namespace gradus {
namespace {

constexpr int kWarmUpUpdates = 2;
constexpr size_t kFewestUpdates = 3;

}  // namespace

BenchResult bench(Settings settings, double seconds, bool with_profile, const Ranks& ranks) {
  Resolved run = resolve_benchmark(std::move(settings), ranks);
  check_agreement(run.config, run.data, ranks);
  Experiment experiment(std::move(run.config), std::move(run.data), ranks);
  const Batch* batch = nullptr;
  const auto load_once = [&](const Position& micro_batch) -> const Batch& {
    if (batch == nullptr || batch->size() != micro_batch.count)
      batch = &experiment.train_loader.load(0, 0, micro_batch.count);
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
      closed = at.ends_update;
    }
    return watch.seconds();
  };
  for (int i = 0; i < kWarmUpUpdates; ++i) time_update();
  experiment.resources.profile->recording = with_profile;
  std::vector<double> times;
  for (double spent = 0; ranks.any(spent < seconds || times.size() < kFewestUpdates);)
    spent += times.emplace_back(time_update());
  std::ranges::sort(times);

  return {.model = experiment.config.model.name,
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
