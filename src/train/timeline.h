#pragma once

#include "gradus/optim.h"
#include "settings/settings.h"

namespace gradus {

/// Where one step stands. All counts are from 0.
struct Position {
  int64_t step = 0;
  int64_t epoch = 0;
  int64_t first = 0;  ///< Its first example's position in the epoch.
  int64_t count = 0;
  int64_t update_examples = 0;  ///< In all the steps of its update.
  double learning_rate = 0;
  bool opens_update = true;
  bool closes_update = true;
  bool closes_epoch = false;
};

/// Cuts a run into epochs, updates and steps. No update spans two epochs, and what an epoch leaves out
/// depends on the size of an update, never on how that is cut into steps.
class Timeline {
 public:
  Timeline(const Settings& settings, int64_t examples, bool has_batch_norm);

  Position at(int64_t step) const;
  int64_t steps() const { return steps_; }
  int64_t steps_per_epoch() const;
  /// Whether each epoch leaves out an example that would be a norm group by itself.
  bool drops_lone_example() const { return drops_lone_example_; }

 private:
  int64_t updates_per_epoch() const;
  int64_t update_of(int64_t step) const;

  int64_t batch_;
  int64_t accumulation_;
  int64_t examples_;
  bool drops_lone_example_ = false;
  int64_t steps_ = 0;
  optim::Schedule schedule_;
};

}  // namespace gradus
