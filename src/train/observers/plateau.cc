#include "train/observers/plateau.h"

namespace gradus {

// Only whole epochs count, as in early stopping.
void PlateauWatch::on_report(const Report& report) {
  const RunConfig& config = run_.config;
  if (!report.is_score() || config.schedule.name != "plateau" || !run_.position().ends_epoch) return;
  Plateau& plateau = run_.progress.plateau;
  const Score score = report.score();
  if (score.gain_over(plateau.best, "loss") > config.schedule.min_delta) {
    plateau.best = score;
    plateau.epochs = 0;
  } else if (++plateau.epochs >= config.schedule.patience) {
    ++plateau.cuts;
    plateau.epochs = 0;
  }
}

}  // namespace gradus
