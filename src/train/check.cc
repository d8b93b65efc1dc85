#include "train/check.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "train/report/sample_sheet.h"
#include "train/resolve/resolve.h"
#include "train/run/summary.h"

namespace gradus {
namespace {

/// Seconds for one example.
struct Pace {
  double computing = 0;
  double loading = 0;
};

/// Times compute(load) on batches of `count` examples, where load(first, count) gives one or a part of it.
/// The first call compiles, and does not count.
template <class Compute>
Pace measure(const Experiment& experiment, const Split& split, Loader::Options options, int64_t count,
             const Compute& compute) {
  constexpr int64_t kMaxRounds = 20;
  constexpr double kEnoughSeconds = 1;
  options.on_bad_file = [](int64_t, const Error&) {};
  options.cache = nullptr;
  Loader loader(split, experiment.data.image, std::move(options), *experiment.resources.pool);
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

void estimate_time(Experiment& run, Checkup& result) {
  const auto add = [&](const Pace& pace, int64_t examples) {
    result.computing_seconds += pace.computing * static_cast<double>(examples);
    result.loading_seconds += pace.loading * static_cast<double>(examples);
  };
  const Timeline& timeline = run.timeline;
  const Position last = timeline.at(timeline.steps() - 1);
  int64_t evaluations = 1;  // The report has one, and so has each pass.
  for (int64_t phase = 0; phase < std::ssize(run.phases); ++phase) {
    if (timeline.passes_of(phase) == 0) continue;
    const Position at = timeline.at(timeline.first_step(run.phases[phase].first_epoch, phase));
    const auto step = [&](const auto& load) {
      run.train(at, [&](const Position& micro_batch) -> const Batch& {
        return load(micro_batch.first, micro_batch.count);
      });
    };
    add(measure(run, *run.phases[phase].split, run.train_loader.options(), at.count, step),
        timeline.examples_of(phase));
    evaluations += timeline.passes_of(phase);
  }
  const int64_t evaluated = evaluated_examples(run.config, run.data.validation.size());
  if (evaluated == 0) return;
  const int64_t count = std::min({evaluated, run.memory.step_plan.micro_batch, run.config.batch_size});
  add(measure(run, run.data.validation, run.validation_loader.options(), count,
              [&](const auto& load) { run.learner.evaluate(load(0, count), last); }),
      evaluations * evaluated);
}

/// Of a split that trains.
void describe_training(const Dataset& data, const Survey& found, Checkup& result) {
  result.train_examples += data.train.size();
  for (const int32_t label : data.train.labels) ++result.classes[label].train_examples;
  for (const auto& [index, fault] : found.train_faults)
    result.bad_files.push_back({data.train.name_of(index), fault});
  for (const auto& [validation, train] : found.twins)
    result.duplicates.push_back({data.train.name_of(train), data.validation.name_of(validation)});
}

void describe_data(const Dataset& data, const Survey& found, ThreadPool& pool, Checkup& result) {
  result.notes = data.notes;
  for (const std::string& name : data.classes) result.classes.push_back({name});
  describe_training(data, found, result);
  if (data.architecture.size() > 0) {
    const Dataset other{.train = data.architecture, .validation = data.validation};
    describe_training(other, survey(other, pool), result);
  }
  for (const int32_t label : data.validation.labels) ++result.classes[label].val_examples;
  for (const auto& [index, fault] : found.validation_faults)
    result.bad_files.push_back({data.validation.name_of(index), fault});
}

}  // namespace

Checkup check(Settings settings, const std::vector<std::string>& notes) {
  Resolved run = resolve_dry_run(std::move(settings));
  Experiment experiment(std::move(run.config), std::move(run.data));
  Checkup result{.summary = summary_of(experiment, nullptr, notes),
                 .val_examples = experiment.data.validation.size(),
                 .parameters = experiment.programs.parameters,
                 .peak_memory_bytes = experiment.memory.peak_bytes};
  std::erase_if(result.summary, [](const std::string& line) { return line.starts_with("run folder:"); });
  const Survey found = survey(experiment.data, *experiment.resources.pool);
  describe_data(experiment.data, found, *experiment.resources.pool, result);
  result.sheet = sample_sheet(experiment, found.train_faults);
  estimate_time(experiment, result);
  return result;
}

}  // namespace gradus
