#include "train/storage/progress.h"

#include <algorithm>
#include <limits>

#include "formats/json_reader.h"

namespace gradus {

// These names are part of the checkpoint format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MetricSums, loss, correct, examples, top5, penalty, cost)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepPlan, micro_batch, working_limit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Score, step, epoch, loss, accuracy, examples,
                                                mean_average_precision)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plateau, best, epochs, cuts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RateSweep, rates, losses, in_update, mean_loss, has_diverged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Progress, step, awaits_evaluation, threads, processes,
                                                step_plan, has_slow_statistics, since_log, in_epoch,
                                                gradient_norm, skipped_updates, skipped_in_a_row,
                                                first_bad_step, latest, best, last_gain, thresholds, plateau,
                                                sweep)

namespace {

/// Whether it has a whole number wherever `usual` has one. The library would cast any number, even 1e99.
bool has_whole_counts(const nlohmann::json& given, const nlohmann::json& usual) {
  if (!usual.is_object()) return given.is_number_integer() || !usual.is_number_integer();
  return std::ranges::all_of(usual.items(), [&](const auto& field) {
    return !given.contains(field.key()) || has_whole_counts(given[field.key()], field.value());
  });
}

}  // namespace

double Score::gain_over(const Score& other, std::string_view metric) const {
  if (other.step == 0 || (other.examples > 0 && other.examples != examples))
    return std::numeric_limits<double>::infinity();
  if (metric == "mean_average_precision") return mean_average_precision - other.mean_average_precision;
  return metric == "loss" ? other.loss - loss : accuracy - other.accuracy;
}

std::string Progress::to_text() const { return nlohmann::json(*this).dump(); }

std::optional<Progress> Progress::from_text(const std::string& text) {
  try {
    const nlohmann::json given = parse_json(text);
    if (!has_whole_counts(given, Progress())) return std::nullopt;
    const auto progress = given.get<Progress>();
    return progress.step > 0 && progress.threads > 0 ? std::optional(progress) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace gradus
