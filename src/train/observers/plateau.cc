#include "train/observers/plateau.h"

namespace gradus {

// Only whole epochs count, as in early stopping.
void PlateauWatch::on_report(const Report& report) {
  const Settings& settings = run_.settings;
  if (!report.is_score() || settings.get("schedule.name") != "plateau" || !run_.position().closes_epoch)
    return;
  Plateau& plateau = run_.progress.plateau;
  const Score score = report.score();
  if (score.gain_over(plateau.best, "loss") > settings.get<double>("schedule.min_delta")) {
    plateau.best = score;
    plateau.epochs = 0;
  } else if (++plateau.epochs >= settings.get<int64_t>("schedule.patience")) {
    ++plateau.cuts;
    plateau.epochs = 0;
  }
}

}  // namespace gradus
