#include "train/estimate.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "models/models.h"
#include "train/report/held_out_pass.h"
#include "train/run/checkpoint.h"

namespace gradus {
namespace {

/// The seconds for one example. It times compute(load) on batches of `count` examples, where load(first,
/// count) gives one or a part of it. The first call compiles, and does not count.
template <class Compute>
Estimate::Time measure_pace(const Loader& like, const Split& split, const Shape& source_image,
                            ThreadPool& pool, int64_t count, const Compute& compute) {
  constexpr int64_t kMaxRounds = 20;
  constexpr double kEnoughSeconds = 1;
  Loader::Options options = like.options();
  options.on_bad_file = [](int64_t, const Error&) {};
  options.cache = nullptr;
  Loader loader(split, source_image, std::move(options), pool);
  int64_t rounds = 0;
  double loading = 0;
  const auto load = [&](int64_t first, int64_t size) -> const Batch& {
    const Stopwatch watch;
    const Batch& batch = loader.load(0, rounds % (split.size() / count) * count + first, size);
    loading += watch.seconds();
    return batch;
  };
  compute(load);
  loading = 0;
  const Stopwatch watch;
  while (rounds == 0 || (rounds < kMaxRounds && watch.seconds() < kEnoughSeconds)) {
    ++rounds;
    compute(load);
  }
  const auto examples = static_cast<double>(rounds * count);
  return {(watch.seconds() - loading) / examples, loading / examples};
}

void add_examples(Estimate::Time& time, const Estimate::Time& pace, int64_t examples) {
  time.computing += pace.computing * static_cast<double>(examples);
  time.loading += pace.loading * static_cast<double>(examples);
}

/// An allowance for files that reach a modest disk, since timing that would have to write them.
double writing_seconds(int64_t bytes) { return 0.02 + static_cast<double>(bytes) / 200e6; }

}  // namespace

Estimate estimate_of(Experiment& run) {
  const Timeline& timeline = run.timeline;
  const Dataset& data = run.data;
  ThreadPool& pool = *run.resources.pool;
  Estimate estimate;
  estimate.in_epochs.writing =
      static_cast<double>(timeline.epochs()) * writing_seconds(checkpoint_bytes(run));
  estimate.once.writing = 2 * writing_seconds(kElementBytes * run.programs.parameters);
  int64_t passes = 0;
  for (int64_t phase = 0; phase < std::ssize(run.phases); ++phase) {
    if (timeline.passes_of(phase) == 0) continue;
    const Position at = timeline.at(timeline.first_step(run.phases[phase].first_epoch, phase));
    const auto step = [&](const auto& load) {
      run.train(at, [&](const Position& micro_batch) -> const Batch& {
        return load(micro_batch.first, micro_batch.count);
      });
    };
    add_examples(estimate.in_epochs,
                 measure_pace(run.train_loader, *run.phases[phase].split, data.image, pool, at.count, step),
                 timeline.examples_of(phase));
    passes += timeline.passes_of(phase);
  }

  const int64_t evaluated = evaluated_examples(run.config, data.validation.size());
  const Split& sample = evaluated > 0 ? data.validation : data.train;
  const int64_t count = std::min({sample.size(), run.memory.step_plan.micro_batch, run.config.batch_size});
  const Estimate::Time forward = measure_pace(
      run.validation_loader, sample, data.image, pool, count,
      [&](const auto& load) { run.learner.evaluate(load(0, count), timeline.at(timeline.steps() - 1)); });
  add_examples(estimate.in_epochs, forward, passes * evaluated);
  add_examples(estimate.once, forward,
               evaluated + std::min(data.train.size(), kSummarizedPictures));  // For the result.
  if (run.config.recipe == "finetune")
    add_examples(estimate.once, forward, data.train.size() + data.validation.size());
  return estimate;
}

Estimate estimate_of(Probe& probe) {
  const Dataset& data = probe.data;
  const int64_t count = std::min(data.train.size(), probe.network.batch_size());
  Estimate estimate;
  estimate.once.writing =
      3 * writing_seconds(kElementBytes * parameter_count(probe.network.scope));  // One is for the fit.
  add_examples(estimate.once,
               measure_pace(probe.loader, data.train, data.image, probe.network.pool(), count,
                            [&](const auto& load) { probe.forward(load(0, count)); }),
               data.train.size() + data.validation.size());
  return estimate;
}

Estimate estimate_time(const RunConfig& config, const Dataset& data) {
  if (config.is_probe()) {
    Probe probe(config, data, {}, no_weights);
    return estimate_of(probe);
  }
  Experiment run(config, data, {}, nullptr, /*loads_weights=*/false);
  return estimate_of(run);
}

}  // namespace gradus
