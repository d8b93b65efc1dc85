#include "train/observers/early_stopping.h"

namespace gradus {

// Only whole epochs count, so a run that once ended inside one stops where an unbroken run does.
void EarlyStopping::on_report(const Report& report) {
  if (!report.is_score() || !run_.position().ends_epoch) return;
  const Score score = report.score();
  if (score.gain_over(run_.progress.last_gain, run_.config.checkpoint.best_by) >
      run_.config.early_stopping.min_delta)
    run_.progress.last_gain = score;
}

bool EarlyStopping::ends_run() const {
  const Progress& progress = run_.progress;
  const std::optional<int64_t> patience = run_.config.early_stopping.patience;
  return patience && progress.last_gain.step > 0 && progress.latest.step == progress.step &&
         run_.position().ends_epoch && progress.latest.epoch - progress.last_gain.epoch >= *patience;
}

}  // namespace gradus
