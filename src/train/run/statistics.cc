#include "train/run/statistics.h"

#include "base/signals.h"
#include "train/step/freezing.h"
#include "train/step/objective.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

/// Before the run's end, a small data set gets a smaller sample, so that its epochs do not take much longer.
int64_t examples_in(SampleSize size, const Experiment& run) {
  constexpr int64_t kMost = 512;
  if (size == SampleSize::small) return 64;
  return run.progress.step == run.timeline.steps()
             ? kMost
             : std::clamp<int64_t>(run.train_loader.size() / 8, 128, kMost);
}

/// Batches from all over the epoch, which may be sorted by class.
NormStatistics measure(Experiment& run, SampleSize size) {
  const ResultModel& result = run.programs.result;
  Loader& loader = run.train_loader;
  const int64_t group = std::min(result.group, loader.size());
  const int64_t in_epoch = loader.size() / group;
  const int64_t batches = std::min(in_epoch, ceil_div(examples_in(size, run), group));
  int64_t done = 0;
  const NormStatistics means = result.meter.measure(run.learner.session(), [&]() -> const Batch* {
    if (done == batches || (size == SampleSize::full && stop_requested())) return nullptr;
    return &loader.load(run.position().epoch, done++ * in_epoch / batches * group, group);
  });
  return done == batches ? means : NormStatistics();
}

}  // namespace

bool has_measured_statistics(const Experiment& run) {
  const Position at = run.position();
  const int64_t group = run.programs.norm_group;
  return run.programs.result.needs_measuring(at.epoch * ceil_div(run.timeline.pass().examples(), group) +
                                             ceil_div(at.first + at.count, group));
}

void fit_statistics(Experiment& run, SampleSize size) {
  Session& session = run.learner.session();
  const bool measures = has_measured_statistics(run);
  const NormStatistics means = measures ? measure(run, size) : NormStatistics();
  if (measures && size == SampleSize::full && stop_requested()) return;
  for (const auto& [running, measured] : run.programs.result.measured) {
    const Tensor values(measured.type());
    const auto mean = means.find(running.name());
    if (mean != means.end())
      std::ranges::transform(mean->second, values.values().begin(),
                             [](double x) { return static_cast<float>(x); });
    session.write(measured, mean != means.end() && is_finite(values) ? values : session.read(running));
  }
  run.measured_at = run.progress.step;
  run.progress.has_slow_statistics = run.programs.result.has_slow_statistics();
}

bool trains_soundly(Experiment& run) {
  const Programs& programs = run.programs;
  const Scope scope =
      hooked_scope(programs.graph, {.training = true}, Freezing(run.config).hooks(programs.keys));
  const Value logits =
      on_whole_batches(programs.present, [&] { return logits_of(run.config, scope, programs.images); });
  const Batch& batch = run.train_loader.load(
      run.position().epoch, 0, std::min(run.memory.step_plan.micro_batch, run.train_loader.size()));
  return is_finite(run.learner.session().eval(
      logits,
      {{programs.images, batch.images}, {programs.keys, batch.keys}, {programs.present, batch.present}}));
}

}  // namespace gradus
