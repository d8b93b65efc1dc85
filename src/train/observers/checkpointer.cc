#include "train/observers/checkpointer.h"

#include "base/messages.h"
#include "base/text.h"
#include "train/run/checkpoint.h"
#include "train/run/statistics.h"

namespace gradus {

void Checkpointer::on_step(const Position& /*at*/, const StepResult& /*result*/) { is_saved_ = false; }

void Checkpointer::on_report(const Report& report) {
  is_saved_ = false;
  if (!report.is_score()) return;
  Progress& progress = run_.progress;
  progress.latest = report.score();
  if (progress.latest.gain_over(progress.best, run_.config.checkpoint.best_by) > 0)
    progress.best = progress.latest;
}

void Checkpointer::between_steps() {
  is_owed_ |= run_.progress.best.step == run_.progress.step || is_due(run_.position());
  if (is_owed_ && run_.can_be_saved()) save();
}

bool Checkpointer::is_due(const Position& at) const {
  const auto epochs = run_.config.checkpoint.every_epochs;
  const auto minutes = run_.config.checkpoint.every_minutes;
  return at.reaches(run_.config.checkpoint.every_steps) ||
         (at.ends_epoch && epochs > 0 && (at.epoch + 1) % epochs == 0) ||
         (minutes > 0 && since_saved_.seconds() >= 60 * minutes);
}

void Checkpointer::save() {
  const Progress& progress = run_.progress;
  if (progress.step > 0 && run_.measured_at != progress.step && has_measured_statistics(run_)) {
    const bool is_final = progress.step == run_.timeline.steps() && !progress.awaits_evaluation;
    try {
      fit_statistics(run_, is_final ? SampleSize::full : SampleSize::small);
      is_saved_ = false;
    } catch (const std::exception& failure) {  // The next step meets the same, on all ranks together.
      print_warning(fmt::format("the checkpoint keeps earlier batch-norm statistics for its result: {}",
                                split_lines(failure.what()).front()),
                    "remove that cause, and the next checkpoint measures them again");
    }
  }
  write();
}

void Checkpointer::save_after_failure() {
  Progress& progress = run_.progress;
  // The sums of an update under way may hold a part of the step that failed, and lie on several ranks.
  if (progress.step > 0 && !progress.awaits_evaluation && !run_.position().ends_update)
    progress = run_.before_update;
  is_saved_ = progress.step == 0 || path_exists(files_.checkpoint(progress.step));
  write();
}

void Checkpointer::write() {
  is_owed_ = false;
  if (!is_saved_) {
    sync_to_disk(files_.metrics());  // A resume writes only the lines that come after its checkpoint.
    save_checkpoint(files_.checkpoint(run_.progress.step), run_);
    is_saved_ = true;
    since_saved_ = {};
  }
  remove_oldest();
  after_saving_();
}

void Checkpointer::remove_oldest() const {
  const auto keep = run_.config.checkpoint.keep;
  const std::vector<int64_t> steps = files_.checkpoint_steps();
  for (int64_t i = 0; keep > 0 && i < std::ssize(steps) - keep; ++i) {
    std::error_code ignored;  // One that stays is no reason to stop.
    if (steps[i] != run_.progress.best.step) fs::remove(files_.checkpoint(steps[i]), ignored);
  }
}

}  // namespace gradus
