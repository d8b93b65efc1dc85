#include "train/observers/upstride_layout.h"

#include <cmath>

#include "formats/tensorboard/event_files.h"
#include "train/observers/tensorboard_log.h"

namespace gradus {
namespace {

constexpr double kLossDecay = 0.7;

double norm_of(const Tensor& tensor) {
  double squares = 0;
  for (const float value : tensor.values()) squares += static_cast<double>(value) * value;
  return std::sqrt(squares);
}

}  // namespace

void link_epochs(const RunFiles& files, const Timeline& timeline) {
  std::error_code ignored;  // Not every file system has links, and the run does not need them.
  for (const fs::path& file : files_in(files.folder)) {
    if (file.filename().string().starts_with("ckpt-") && fs::is_symlink(file, ignored) && !path_exists(file))
      fs::remove(file, ignored);
  }
  std::string newest;
  std::string all;
  for (const int64_t step : files.checkpoint_steps()) {
    const Position at = timeline.at(step - 1);
    if (step == 0 || !at.ends_epoch) continue;
    const std::string name = fmt::format("ckpt-{}", at.epoch);
    fs::create_symlink(files.checkpoint(step).lexically_relative(files.folder),
                       files.folder / (name + ".safetensors"), ignored);
    newest = fmt::format("model_checkpoint_path: \"{}\"\n", name);
    all += fmt::format("all_model_checkpoint_paths: \"{}\"\n", name);
  }
  write_file(files.epoch_index(), newest + all);
}

UpstrideLog::UpstrideLog(const fs::path& folder, Experiment& experiment) : run_(experiment) {
  const Progress& progress = run_.progress;
  int64_t last = -1;  // The last epoch that was reported.
  if (progress.step > 0) {
    const Position at = run_.position();
    last = at.ends_epoch || progress.step == run_.timeline.steps() ? at.epoch : at.epoch - 1;
  }
  remove_events_after(folder / "train", last);
  remove_events_after(folder / "grads", last);
  remove_events_after(folder / "validation", progress.awaits_evaluation ? last - 1 : last);
  remove_events_after(folder / "metrics", progress.step - 1);
  if (!run_.config.tensorboard.enabled) return;

  train_ = writer_with_graph(folder / "train", run_.learner.programs().graph);
  validation_.emplace(folder / "validation");
  if (run_.config.schedule.interval == "update" && run_.config.schedule.name != "constant" &&
      run_.config.schedule.name != "plateau")
    metrics_.emplace(folder / "metrics");
  if (run_.config.tensorboard.histograms) gradients_.emplace(folder / "grads");
}

void UpstrideLog::on_step(const Position& at, const StepResult& result) {
  if (!metrics_) return;
  const auto rate_and_momentum = [&](const char* unit, int64_t count) {
    metrics_->scalar(fmt::format("learning rate by {}", unit), at.learning_rate, count);
    if (run_.config.optimizer.name == "sgd")
      metrics_->scalar(fmt::format("momentum by {}", unit), at.momentum, count);
  };
  rate_and_momentum("steps", at.step);
  if (const double loss = result.tally.loss / static_cast<double>(result.tally.examples);
      std::isfinite(loss)) {
    decayed_loss_ = kLossDecay * decayed_loss_ + loss;
    decayed_weight_ = kLossDecay * decayed_weight_ + 1;
    metrics_->scalar("loss by steps", loss, at.step);
    metrics_->scalar("smooth loss by steps", decayed_loss_ / decayed_weight_, at.step);
  }
  if (run_.progress.awaits_evaluation) rate_and_momentum("epochs", at.epoch);
  metrics_->flush();
}

void UpstrideLog::on_report(const Report& report) {
  std::optional<EventWriter>& events = report.kind == Report::Kind::eval ? validation_ : train_;
  if (!events || report.kind == Report::Kind::step) return;
  const int64_t epoch = report.epoch - 1;
  events->scalar("epoch_loss", report.loss, epoch);
  events->scalar("epoch_accuracy", report.accuracy, epoch);
  events->scalar("epoch_top_k_categorical_accuracy", report.top5_accuracy, epoch);
  if (report.kind == Report::Kind::train) add_histograms(epoch);
  events->flush();  // Before any checkpoint of this step.
}

void UpstrideLog::add_histograms(int64_t epoch) {
  if (!train_ || !gradients_) return;
  Session& session = run_.learner.session();
  for (const auto& [parameter, kept] : run_.learner.programs().training[0].kept_gradients) {
    const std::string& name = parameter.name();
    train_->histogram(name, session.read(parameter), epoch);
    if (!run_.position().ends_update) continue;
    const Tensor gradient = session.read(kept);
    const std::string tag = fmt::format("{}_grad/{}", name.ends_with("bias") ? "bias" : "kernel", name);
    gradients_->histogram(tag + "_hist", gradient, epoch);
    gradients_->scalar(tag + "_norm", norm_of(gradient), epoch);
  }
  gradients_->flush();
}

}  // namespace gradus
