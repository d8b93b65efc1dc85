#pragma once

#include <functional>
#include <map>

#include "data/dataset.h"
#include "gradus/session.h"
#include "nn/scope.h"
#include "settings/run_config.h"

namespace gradus {

/// What a phase adds to the model and to its loss.
struct Masking {
  std::map<std::string, Value> masks;  ///< As in ModelOptions.
  Value penalty;
  Value cost;  ///< Set where it is a part of the penalty.
};

/// One way of training: its data, its objective, the variables that it trains, and their optimizer. A run is
/// a list of phases. Each epoch makes one pass over the data of every phase that is active in it, in the
/// list's order.
struct Phase {
  bool trains_model() const { return own_parameters.empty(); }

  const Split* split = nullptr;
  Shape image;  ///< The [H, W, C] to which its batches are resized.
  OptimizerConfig optimizer;
  ScheduleConfig schedule;
  std::string_view name;  ///< For the metrics, where an epoch has several passes.
  int64_t first_epoch = 0;
  int64_t end_epoch = INT64_MAX;
  bool resets_optimizer = false;  ///< Before its first step.

  Masking in_training, in_evaluation;
  /// If there are any, the phase trains these in place of the model, which it runs in evaluation mode.
  std::vector<Variable> own_parameters;
  std::vector<StateChange> own_changes;  ///< Other variables that each of its updates moves.
  /// Feeds the placeholders of the maskings, for an update that is counted from the start of its pass.
  std::function<void(int64_t epoch, int64_t update, std::vector<Feed>& feeds)> add_feeds;
};

}  // namespace gradus
