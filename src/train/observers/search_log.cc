#include "train/observers/search_log.h"

#include <utility>

#include "base/messages.h"
#include "formats/tensorboard/event_files.h"
#include "train/observers/tensorboard_log.h"
#include "train/report/search_result.h"
#include "train/search/supernet.h"

namespace gradus {
namespace {

constexpr std::string_view kSuffix = "_arch";

}  // namespace

SearchLog::SearchLog(RunFiles files, Experiment& experiment, const SearchSpace& space, int first_epoch)
    : files_(std::move(files)), run_(experiment), space_(space), first_epoch_(first_epoch) {
  const fs::path folder = files_.tensorboard();
  int64_t last = -1;  // The last epoch whose weights were reported.
  bool is_whole = true;
  if (run_.progress.step > 0) {
    const Position at = run_.position();
    const bool trains_weights = run_.phase_at(at).trains_model();
    last = has_ended_pass() || !trains_weights ? epoch_of(at) : epoch_of(at) - 1;
    is_whole =
        has_ended_pass() ? at.ends_epoch || run_.progress.step == run_.timeline.steps() : trains_weights;
  }
  for (const char* name : {"train", "validation", "arch"})
    remove_events_after(folder / name, last, is_whole ? "" : kSuffix);
  history_ = read_alphas(files_.alphas(), space_);
  history_.erase(history_.upper_bound(is_whole ? last : last - 1), history_.end());
  if (!run_.config.tensorboard.enabled) return;

  train_ = writer_with_graph(folder / "train", run_.programs.graph);
  validation_.emplace(folder / "validation");
  architecture_.emplace(folder / "arch");
}

bool SearchLog::has_ended_pass() const {
  return !run_.progress.awaits_evaluation &&
         (run_.position().ends_pass || run_.progress.step == run_.timeline.steps());
}

void SearchLog::on_report(const Report& report) {
  if (report.kind == Report::Kind::eval) evaluation_ = report;
}

void SearchLog::between_steps() {
  if (!has_ended_pass()) return;
  const Position at = run_.position();
  const bool trains_weights = run_.phase_at(at).trains_model();
  const int64_t epoch = epoch_of(at);
  std::string line = fmt::format("{} updated, Epoch {}", trains_weights ? "Weights" : "Architecture", epoch);
  const auto add = [&](std::optional<EventWriter>& events, std::string_view name, double value) {
    const std::string tag = fmt::format("{}{}", name, trains_weights ? "" : kSuffix);
    line += fmt::format(", {}{}: {:.4f}", &events == &validation_ ? "val_" : "", tag, value);
    if (!events) return;
    events->scalar(tag, value, epoch);
    events->flush();
  };
  const MetricSums& sums = run_.progress.in_epoch;
  const auto examples = static_cast<double>(sums.examples);
  add(train_, "total_loss", sums.loss / examples);
  add(train_, "cross_entropy_loss", (sums.loss - sums.penalty) / examples);
  add(train_, "accuracy", sums.correct / examples);
  if (trains_weights) add(train_, "temperature", temperature_at(run_.config.search, at.epoch, true));
  if (const std::optional<Report> report = std::exchange(evaluation_, std::nullopt)) {
    add(validation_, "cross_entropy_loss", report->loss - report->penalty);
    add(validation_, "accuracy", report->accuracy);
  }
  if (!trains_weights) add(architecture_, "latency_reg_loss", sums.cost / examples);
  print_line(fmt::format("{}, lr: {:.6g}", line, at.learning_rate));

  if (!at.ends_epoch && run_.progress.step < run_.timeline.steps()) return;
  history_[epoch] = current_alphas(run_);
  write_alphas(files_.alphas(), space_, history_);
}

}  // namespace gradus
