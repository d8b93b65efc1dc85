#include "train/loop.h"

#include <cmath>
#include <utility>

namespace gradus {
namespace {

Tally evaluate(Experiment& experiment, int64_t epoch) {
  const auto batch = experiment.settings.get<int64_t>("batch_size");
  const auto steps = experiment.settings.get<int64_t>("steps_per_eval");
  Loader& loader = experiment.validation_loader;
  const int64_t examples = steps < 0 ? loader.size() : std::min(loader.size(), steps * batch);
  Tally tally;
  for (int64_t first = 0; first < examples; first += batch) {
    tally += experiment.learner.evaluate(loader.load(epoch, first, std::min(batch, examples - first)));
  }
  return tally;
}

void expect_finite(const Tally& tally, int64_t step, std::string_view what) {
  if (std::isfinite(tally.loss)) return;
  throw std::runtime_error(
      fmt::format("step {}: the {} is not finite\n  fix: start a new run with a lower "
                  "optimizer.learning_rate, or with optimizer.clip_norm",
                  step, what));
}

Report report_of(Report::Kind kind, const Position& at, const Tally& tally, const Learner& learner) {
  const auto examples = static_cast<double>(tally.examples);
  Report report{kind,          at.step + 1, at.epoch + 1, tally.loss / examples, tally.correct / examples,
                tally.examples};
  if (kind != Report::Kind::eval) {
    report.learning_rate = at.learning_rate;
    report.gradient_norm = learner.gradient_norm();
  }
  return report;
}

}  // namespace

void run_loop(Experiment& experiment, std::span<Observer* const> observers) {
  const Timeline& timeline = experiment.timeline;
  const auto log_every = experiment.settings.get<int64_t>("log_every_steps");
  Tally since_log;
  Tally in_epoch;
  for (int64_t step = 1; step <= timeline.steps(); ++step) {
    const Position at = timeline.at(step - 1);
    const Tally tally =
        experiment.learner.train(experiment.train_loader.load(at.epoch, at.first, at.count), at);
    expect_finite(tally, step, "loss");
    since_log += tally;
    in_epoch += tally;

    const auto report = [&](Report::Kind kind, const Tally& over) {
      if (over.examples == 0) return;
      for (Observer* observer : observers) observer->on_report(report_of(kind, at, over, experiment.learner));
    };
    for (Observer* observer : observers) observer->on_step(step, at.count);
    if (log_every > 0 && step % log_every == 0) report(Report::Kind::step, std::exchange(since_log, {}));
    if (at.closes_epoch || step == timeline.steps()) {
      report(Report::Kind::train, std::exchange(in_epoch, {}));
      const Tally validation = evaluate(experiment, at.epoch);
      expect_finite(validation, step, "validation loss");
      report(Report::Kind::eval, validation);
    }
  }
}

}  // namespace gradus
