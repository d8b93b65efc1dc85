#pragma once

#include "train/inference/evaluation.h"
#include "train/step/learner.h"

#include <cmath>

namespace gradus {

/// Means over some examples. Steps and epochs count from 1.
struct Report {
  enum class Kind : uint8_t { step, train, eval };

  /// Whether it is a validation that can be compared with others.
  bool is_score() const { return kind == Kind::eval && std::isfinite(loss); }
  Score score() const {
    return {step, epoch, loss, accuracy, examples, mean_average_precision().value_or(0)};
  }
  std::optional<double> mean_average_precision() const {
    return labels ? labels->mean_average_precision() : std::nullopt;
  }

  Kind kind = Kind::step;
  int64_t step = 0;
  int64_t epoch = 0;
  double loss = 0;
  double accuracy = 0;
  int64_t examples = 0;
  double top5_accuracy = 0;
  double penalty = 0;  ///< The part of the loss that is not cross-entropy.
  std::optional<double> learning_rate;
  std::optional<double> gradient_norm;
  int64_t skipped_updates = 0;      ///< In the whole run so far.
  std::string_view pass;            ///< The phase's name.
  std::optional<Scorecard> labels;  ///< For a validation with several labels.
};

/// Watches a run. All that a run shows, records or stops for is one of these.
class Observer {
 public:
  virtual ~Observer() = default;
  /// Whether it must see this step before the next one starts. A GPU's other results come later, in order.
  virtual bool awaits(const Position& /*at*/) const { return false; }
  virtual void on_step(const Position& /*at*/, const StepResult& /*result*/) {}
  virtual void on_report(const Report& /*report*/) {}
  /// After the steps so far and all their reports: where a run can be taken up again.
  virtual void between_steps() {}
  virtual bool ends_run() const { return false; }
};

}  // namespace gradus
