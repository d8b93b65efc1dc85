#include "train/observers/divergence.h"

#include <cmath>

#include "base/messages.h"
#include "train/run/statistics.h"

namespace gradus {
namespace {

constexpr int64_t kMaxSkippedInARow = 10;

std::runtime_error diverged(int64_t step, const std::string& cause) {
  return std::runtime_error(
      fmt::format("step {}: {}\n  fix: start a new run with a lower optimizer.learning_rate, or with "
                  "optimizer.clip_norm",
                  step, cause));
}

}  // namespace

void DivergenceWatch::on_step(const Position& at, const StepResult& result) {
  Progress& progress = run_.progress;
  if (result.overflowed) {  // That is how the loss scale finds its level.
    ++progress.skipped_updates;
    return;
  }
  const bool is_bad = result.skipped_update || !std::isfinite(result.tally.loss);
  if (is_bad && progress.first_bad_step == 0) progress.first_bad_step = progress.step;
  if (!at.ends_update) return;
  if (!result.skipped_update) {
    progress.skipped_in_a_row = progress.first_bad_step = 0;
    return;
  }
  ++progress.skipped_updates;
  ++progress.skipped_in_a_row;
  const bool is_last = progress.step == run_.timeline.steps();
  if (progress.skipped_in_a_row >= (is_last ? 2 : kMaxSkippedInARow)) {
    throw diverged(progress.first_bad_step,
                   fmt::format("the loss or its gradient is not finite, and stayed so for {} updates",
                               progress.skipped_in_a_row));
  }
  print_warning(fmt::format("step {}: the update is not finite, and is skipped ({} so far)", progress.step,
                            progress.skipped_updates),
                "if more follow, lower optimizer.learning_rate");
}

void DivergenceWatch::on_report(const Report& report) {
  if (std::isfinite(report.loss)) return;
  const int64_t first = run_.progress.first_bad_step;
  if (first == 0) {
    // The next steps show whether the training has diverged. After the last one, that must be asked.
    if (report.step == run_.timeline.steps() && !run_.search && !trains_soundly(run_))
      throw diverged(report.step, "the last update has left weights whose logits are not finite");
    return print_warning(
        fmt::format("epoch {}: the validation loss is not finite, so it counts as no score", report.epoch),
        "if it stays so, lower optimizer.learning_rate");
  }
  throw diverged(first,
                 fmt::format("the loss or its gradient is not finite, nor is the validation loss at step {}",
                             report.step));
}

}  // namespace gradus
