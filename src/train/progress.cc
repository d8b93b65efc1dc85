#include "train/progress.h"

#include <limits>

#include "formats/json_reader.h"

namespace gradus {

// These names are part of the checkpoint format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Tally, loss, correct, examples, top5, penalty, cost)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemoryCut, slice, working_limit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Score, step, epoch, loss, accuracy, examples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plateau, best, epochs, cuts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RateSweep, rates, losses, in_update, mean_loss, has_diverged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Progress, step, awaits_evaluation, threads, processes, cut,
                                                since_log, in_epoch, gradient_norm, skipped_updates,
                                                skipped_in_a_row, first_bad_step, latest, best, last_gain,
                                                plateau, sweep)

double Score::gain_over(const Score& other, std::string_view figure) const {
  if (other.step == 0 || (other.examples > 0 && other.examples != examples))
    return std::numeric_limits<double>::infinity();
  return figure == "loss" ? other.loss - loss : accuracy - other.accuracy;
}

std::string Progress::to_text() const { return nlohmann::json(*this).dump(); }

std::optional<Progress> Progress::from_text(const std::string& text) {
  try {
    const auto progress = parse_json(text).get<Progress>();
    return progress.step > 0 && progress.threads > 0 ? std::optional(progress) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace gradus
