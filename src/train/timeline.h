#pragma once

#include "train/schedule.h"

namespace gradus {

/// Where one step stands, or the steps of a norm group that has several. All counts are from 0.
struct Position {
  /// Whether the steps done have now reached another multiple of the period. None has one of 0.
  bool reaches(int64_t period) const { return period > 0 && (step + 1) % period < steps; }
  /// The same for at most so many of its examples, from this one on.
  Position slice(int64_t offset, int64_t most) const;

  int64_t step = 0;  ///< The last.
  int64_t steps = 1;
  int64_t epoch = 0;
  int64_t first = 0;  ///< Its first example's position in the epoch.
  int64_t count = 0;
  int64_t update_examples = 0;  ///< In all the steps of its update.
  double learning_rate = 0;
  double momentum = 0;
  int64_t phase = 0;       ///< Of progressive resizing.
  double epochs_done = 0;  ///< epoch / the number of epochs.
  bool opens_phase = false;
  bool opens_update = true;
  bool closes_update = true;
  bool closes_epoch = false;
};

/// How many of so many validation examples an evaluation takes.
int64_t evaluated_examples(const Settings& settings, int64_t examples);

/// How many steps share a norm group, and so run as one.
int64_t steps_together(const Settings& settings, bool has_batch_norm);

/// Cuts a run into epochs, updates and steps. No update spans two epochs, and what an epoch leaves out
/// depends on the size of an update, never on how that is cut into steps.
class Timeline {
 public:
  Timeline(const Settings& settings, int64_t examples, bool has_batch_norm);

  /// The rate is that after so many cuts for a plateau.
  Position at(int64_t step, int64_t cuts = 0) const;
  int64_t steps() const { return steps_; }
  int64_t steps_per_epoch() const;
  int64_t epochs() const;
  /// The epoch at which each phase starts. One that starts with the next has no epochs.
  const std::vector<int64_t>& phases() const { return phases_; }
  /// Whether each epoch leaves out an example that would be a norm group by itself.
  bool drops_lone_example() const { return drops_lone_example_; }

 private:
  int64_t updates_per_epoch() const;
  int64_t update_of(int64_t step) const;

  int64_t batch_;
  int64_t accumulation_;
  int64_t together_;
  int64_t examples_;
  bool drops_lone_example_ = false;
  int64_t steps_ = 0;
  RunSchedule schedule_;
  std::vector<int64_t> phases_{0};
};

}  // namespace gradus
