#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gradus {

/// Sums over examples.
struct MetricSums {
  MetricSums& operator+=(const MetricSums& more) {
    loss += more.loss;
    correct += more.correct;
    examples += more.examples;
    top5 += more.top5;
    penalty += more.penalty;
    cost += more.cost;
    return *this;
  }
  double loss = 0;
  double correct = 0;
  int64_t examples = 0;
  double top5 = 0;     ///< Those whose label is among the five highest logits.
  double penalty = 0;  ///< The part of the loss that is not cross-entropy.
  double cost = 0;     ///< Of the network that a search drew.
};

/// The result of an evaluation during a run. Step 0 stands for none.
struct Score {
  /// How much better than the other it is, by a value of checkpoint.best_by. Any score is far better than
  /// none, or than one over another number of examples.
  double gain_over(const Score& other, std::string_view metric) const;

  int64_t step = 0;
  int64_t epoch = 0;
  double loss = 0;
  double accuracy = 0;
  int64_t examples = 0;
  double mean_average_precision = 0;  ///< With several labels.
};

/// What the plateau schedule remembers.
struct Plateau {
  Score best;
  int64_t epochs = 0;  ///< Since that score, or since the last cut.
  int64_t cuts = 0;
};

/// What the learning-rate finder has seen.
struct RateSweep {
  std::vector<double> rates, losses;  ///< Of each update.
  MetricSums in_update;
  double mean_loss = 0;
  bool has_diverged = false;
};

/// How a step is divided to fit the memory limit.
struct StepPlan {
  bool operator==(const StepPlan&) const = default;
  int64_t micro_batch = 0;  ///< The examples that are computed at once.
  int64_t working_limit =
      0;  ///< The most bytes for the back end's arena, where it must recompute activations; else 0.
};

/// All that a run remembers between two steps, but for its variables. The place in the data and the
/// schedule follow from the step.
struct Progress {
  std::string to_text() const;
  /// Nothing unless the text came from to_text(). A field that it lacks keeps its default.
  static std::optional<Progress> from_text(const std::string& text);

  int64_t step = 0;                ///< Steps done.
  bool awaits_evaluation = false;  ///< Whether the evaluation after that step is still to come.
  int threads = 0;                 ///< The number of threads in each process.
  int processes = 1;
  StepPlan step_plan;
  bool has_slow_statistics = false;  ///< Whether its running statistics never catch up with its weights.

  MetricSums since_log;
  MetricSums in_epoch;        ///< In a search, in its current pass.
  double gradient_norm = -1;  ///< Of the last update that was applied; negative before the first.

  int64_t skipped_updates = 0;
  int64_t skipped_in_a_row = 0;
  int64_t first_bad_step = 0;  ///< The step at which the current run of skipped updates began.

  Score latest, best;              ///< `latest` is empty if the last validation had no examples.
  Score last_gain;                 ///< The last one that early stopping counted as a gain.
  std::vector<double> thresholds;  ///< With several labels, as the latest validation chose them.
  Plateau plateau;
  RateSweep sweep;
};

}  // namespace gradus
