#include "train/run/loop.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/signals.h"
#include "runtime/backend.h"
#include "train/inference/label_scores.h"
#include "train/run/statistics.h"

namespace gradus {
namespace {

using Observers = std::span<Observer* const>;

void report(const Experiment& run, Observers observers, Report::Kind kind, const MetricSums& tally,
            std::optional<Scorecard> labels = {}) {
  if (tally.examples == 0) return;
  const Position at = run.position();
  const auto examples = static_cast<double>(tally.examples);
  Report report{kind,
                at.step + 1,
                at.epoch + 1,
                tally.loss / examples,
                tally.correct / examples,
                tally.examples,
                tally.top5 / examples,
                tally.penalty / examples};
  if (labels) report.accuracy = labels->accuracy();
  report.labels = std::move(labels);
  report.pass = run.phase_at(at).name;
  if (kind != Report::Kind::eval) {
    report.learning_rate = at.learning_rate;
    if (run.progress.gradient_norm >= 0) report.gradient_norm = run.progress.gradient_norm;
    report.skipped_updates = run.progress.skipped_updates;
  }
  for (Observer* observer : observers) observer->on_report(report);
}

void finish_step(Experiment& run, Observers observers, const Experiment::Started& step) {
  Progress& progress = run.progress;
  const Position& at = step.at;
  if (at.starts_update) run.before_update = progress;
  progress.step = at.step + 1;
  const StepResult result = run.finish(step);
  if (at.first == 0) progress.in_epoch = {};
  if (std::isfinite(result.tally.loss)) {
    progress.since_log += result.tally;
    progress.in_epoch += result.tally;
  }
  progress.gradient_norm = result.gradient_norm.value_or(progress.gradient_norm);
  progress.awaits_evaluation = at.ends_pass || progress.step == run.timeline.steps();

  for (Observer* observer : observers) observer->on_step(at, result);
  if (at.reaches(run.config.log_every_steps))
    report(run, observers, Report::Kind::step, std::exchange(progress.since_log, {}));
  if (progress.awaits_evaluation) report(run, observers, Report::Kind::train, progress.in_epoch);
}

bool is_awaited(const Experiment& run, Observers observers, const Position& at) {
  constexpr int64_t kLongestLead = 500;
  return !run.learner.is_async() || at.ends_pass || at.step + 1 == run.timeline.steps() ||
         at.reaches(run.config.log_every_steps) || at.reaches(kLongestLead) || stop_requested() ||
         std::ranges::any_of(observers, [&](auto* one) { return one->awaits(at); });
}

/// Runs one step. On an asynchronous device, it queues steps until the result of one is needed.
void train_steps(Experiment& run, Observers observers) {
  std::vector<Experiment::Started> steps;
  const auto finish_all = [&] {
    for (const Experiment::Started& step : steps) finish_step(run, observers, step);
  };
  const auto load = [&](const Position& micro_batch) -> const Batch& {
    return run.loader_at(micro_batch).load(micro_batch.epoch, micro_batch.first, micro_batch.count);
  };
  try {
    steps.push_back(run.start(run.begin_step(run.progress.step), load));
    while (!is_awaited(run, observers, steps.back().at))
      steps.push_back(run.start(run.begin_step(steps.back().at.step + 1), load));
  } catch (const std::exception&) {  // The run may still be saved.
    finish_all();
    throw;
  }
  finish_all();
}

/// Runs validation. If a signal interrupts it, the resumed run validates first.
void evaluate(Experiment& run, Observers observers) {
  const auto batch = run.config.batch_size;

  Loader& loader = run.validation_loader;
  const int64_t examples = evaluated_examples(run.config, loader.size());
  const Ranks& ranks = run.ranks;
  const Part own = part_of(examples, ranks.rank(), ranks.size());
  const int64_t micro_batch = std::min(batch, run.memory.step_plan.micro_batch);
  const Position at = run.position();
  if (examples > 0 || run.progress.step == run.timeline.steps()) {
    run.load_together([&] {
      if (ranks.leads()) fit_statistics(run, SampleSize::full);
    });
    ranks.copy_from_leader(run.programs.result.measured_variables(), run.learner.session());
    if (ranks.any(ranks.leads() && run.measured_at != run.progress.step)) return;
  }
  run.loader_at(at).release();  // The memory plan has room for one batch.
  run.copy_from_leader();       // Hosts with other CPUs may round an update differently.
  MetricSums tally;
  const int64_t classes = run.config.model.num_classes;
  std::vector<Outcome> outcomes(run.config.is_multi_label() ? examples : 0);
  for (int64_t done = 0; done < part_of(examples, 0, ranks.size()).count; done += micro_batch) {
    if (ranks.agree_to_stop()) return;
    run.load_together([&] {
      if (done >= own.count) return;
      const int64_t first = own.first + done;
      const Batch& examples = loader.load(at.epoch, first, std::min(micro_batch, own.count - done));
      const auto [sums, logits] = run.learner.evaluate(examples, at);
      tally += sums;
      for (int64_t slot = 0; logits && slot < examples.size(); ++slot) {
        if (examples.present.values()[slot] == 0) continue;
        outcomes[first + slot] =
            Outcome::of(logits->values().subspan(slot * classes, classes), loader.split(), first + slot);
      }
    });
  }
  loader.release();
  tally = ranks.sum(tally);
  if (tally.examples < examples) run.bad_files.collect();
  run.progress.awaits_evaluation = false;
  if (tally.examples == 0) run.progress.latest = {};
  if (outcomes.empty()) return report(run, observers, Report::Kind::eval, tally);
  share_outcomes(outcomes, loader.split(), classes, ranks);
  run.progress.thresholds = choose_thresholds(outcomes, loader.split(), classes);
  report(run, observers, Report::Kind::eval, tally,
         Scorecard(run.data.classes, outcomes, loader.split(), run.progress.thresholds));
}

}  // namespace

bool run_loop(Experiment& experiment, Observers observers) {
  const Progress& progress = experiment.progress;
  const auto is_over = [&] {
    return !progress.awaits_evaluation && experiment.can_be_saved() &&
           (progress.step == experiment.timeline.steps() ||
            experiment.ranks.any(std::ranges::any_of(observers, &Observer::ends_run)));
  };
  while (!is_over()) {
    if (experiment.can_be_saved() && experiment.ranks.agree_to_stop()) return false;
    if (!progress.awaits_evaluation) train_steps(experiment, observers);
    if (progress.awaits_evaluation) evaluate(experiment, observers);
    for (Observer* observer : observers) observer->between_steps();
  }
  return true;
}

}  // namespace gradus
