#pragma once

#include "train/setup/phase.h"
#include "train/step/schedule.h"

namespace gradus {

/// The position of a step in the run. If a norm group spans several steps, one Position covers them all.
/// Indices start at 0.
struct Position {
  /// Whether this step brings the number of steps done to (or past) a multiple of `period`. Always false if
  /// `period` is 0.
  bool reaches(int64_t period) const { return period > 0 && (step + 1) % period < steps; }
  /// Returns the position of a micro-batch: at most `most` of this step's examples, starting at `offset`.
  Position micro_batch(int64_t offset, int64_t most) const;

  int64_t step = 0;  ///< The index of the last step that it covers.
  int64_t steps = 1;
  int64_t epoch = 0;
  int64_t first = 0;  ///< Its first example's position in the pass.
  int64_t count = 0;
  int64_t offset_in_update = 0;  ///< Its first example's position in the update.
  int64_t update = 0;            ///< In the pass.
  int64_t update_examples = 0;   ///< In all the steps of its update.
  double learning_rate = 0;
  GroupRates group_rates{};
  double momentum = 0;
  int64_t phase = 0;        ///< Its position in the run's list.
  double run_fraction = 0;  ///< epoch / the number of epochs.
  bool starts_phase = false;
  bool starts_update = true;
  bool ends_update = true;
  /// Whether the gradients are all-reduced after this step, which happens at the end of an update or of the
  /// run.
  bool all_reduces = true;
  bool ends_pass = false;
  bool ends_epoch = false;
};

/// The number of validation examples to evaluate: all, or steps_per_eval batches.
int64_t evaluated_examples(const RunConfig& config, int64_t examples);

/// How many steps share a norm group, and so run as one.
int64_t steps_per_norm_group(const RunConfig& config, bool has_batch_norm);

/// One pass over a split, cut into updates and steps. Which examples it drops depends on the size of an
/// update, never on how that is cut into steps.
class Pass {
 public:
  /// `together` steps run as one. `normalizes` says whether they take batch-norm statistics.
  Pass(const RunConfig& config, int64_t examples, int64_t together, bool normalizes);

  /// Returns the position of `step`, counted from the start of the pass. Timeline fills in the epoch, phase
  /// and learning rate.
  Position at(int64_t step) const;
  int64_t examples() const { return examples_; }
  int64_t steps() const;
  int64_t updates() const;
  /// Whether it leaves out an example that would be a norm group by itself.
  bool drops_lone_example() const { return drops_lone_example_; }

 private:
  int64_t batch_ = 1;
  int64_t accumulation_ = 1;
  int64_t together_ = 1;
  int64_t examples_ = 0;
  bool drops_lone_example_ = false;
};

/// Lays out the passes of a run's phases as epochs and steps. No update spans two passes.
class Timeline {
 public:
  Timeline(const RunConfig& config, const std::vector<Phase>& phases, bool has_batch_norm);

  /// Returns the position of `step`. `lr_reductions` is how often the plateau schedule has reduced the
  /// learning rate.
  Position at(int64_t step, int64_t lr_reductions = 0) const;
  int64_t steps() const { return steps_; }
  int64_t epochs() const { return epochs_; }
  /// The step at which a phase's pass of that epoch begins.
  int64_t first_step(int64_t epoch, int64_t phase = 0) const;
  const Pass& pass(int64_t phase = 0) const { return timings_[phase].pass; }
  /// How many passes of a phase the run begins, and how many examples it trains on in them.
  int64_t passes_of(int64_t phase) const;
  int64_t examples_of(int64_t phase) const;
  /// The largest number of examples in any step.
  int64_t max_examples() const;

 private:
  /// The timing of one phase.
  struct PhaseTiming {
    Pass pass;
    int64_t first_epoch, end_epoch;
    RunSchedule schedule;
  };

  int64_t epoch_of(int64_t step) const;

  std::vector<PhaseTiming> timings_;
  int64_t steps_ = 0;
  int64_t epochs_ = 0;
};

}  // namespace gradus
