#include "train/observers/epoch_observer.h"

#include <cmath>

namespace gradus {
namespace {

bool has_rate_by_epoch(const RunConfig& config) {
  const std::string& name = config.schedule.name;
  return name == "plateau" || (name != "constant" && config.schedule.interval == "epoch");
}

}  // namespace

EpochObserver::EpochObserver(const Experiment& experiment)
    : run_(experiment), rate_(experiment.progress.step > 0 ? experiment.position().learning_rate : 0) {}

void EpochObserver::on_step(const Position& at, const StepResult& /*result*/) {
  rate_ = at.learning_rate;
  validation_.reset();
}

void EpochObserver::on_report(const Report& report) {
  if (report.kind == Report::Kind::eval) validation_ = report;
}

void EpochObserver::between_steps() {
  const Progress& progress = run_.progress;
  const Position at = run_.position();
  if (progress.awaits_evaluation || (!at.ends_epoch && progress.step < run_.timeline.steps())) return;

  Json metrics = Json::object();
  const auto add = [&](const std::string& name, double value) {
    if (std::isfinite(value)) metrics[name] = value;
  };
  const auto add_means = [&](const std::string& prefix, double loss, double accuracy, double top5) {
    add(prefix + "loss", loss);
    add(prefix + "accuracy", accuracy);
    if (!run_.config.is_multi_label()) add(prefix + "top_k_categorical_accuracy", top5);
  };
  const MetricSums& sums = progress.in_epoch;
  const auto examples = static_cast<double>(sums.examples);
  add_means("", sums.loss / examples, sums.correct / examples, sums.top5 / examples);
  if (validation_) add_means("val_", validation_->loss, validation_->accuracy, validation_->top5_accuracy);
  if (validation_) add("val_mean_average_precision", validation_->mean_average_precision().value_or(NAN));
  if (has_rate_by_epoch(run_.config)) add("lr", rate_);
  on_epoch(at.epoch, metrics);
}

}  // namespace gradus
