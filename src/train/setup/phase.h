#pragma once

#include <functional>
#include <map>

#include "data/dataset.h"
#include "gradus/session.h"
#include "nn/scope.h"
#include "settings/run_config.h"

namespace gradus {

/// The channel masks that a search applies to the model, and the penalty that it adds to the loss. Empty
/// outside a search.
struct SearchTerms {
  std::map<std::string, Value> masks;  ///< As in ModelOptions.
  Value penalty;
  /// The expected FLOPs, parameters or latency, for logging. Set only in the architecture phase.
  Value cost;
};

/// A stage of training: its data, its objective, the variables that it trains, and their optimizer. A run is
/// a list of phases. Each epoch makes one pass over the data of every phase that is active in it, in the
/// list's order.
struct Phase {
  bool trains_model() const { return architecture_parameters.empty(); }

  const Split* split = nullptr;
  Shape image;  ///< The [H, W, C] to which its batches are resized.
  OptimizerConfig optimizer;
  ScheduleConfig schedule;
  std::string_view name;  ///< For the metrics, where an epoch has several passes.
  int64_t first_epoch = 0;
  int64_t end_epoch = INT64_MAX;
  bool resets_optimizer = false;  ///< Before its first step.

  SearchTerms in_training, in_evaluation;
  /// If there are any, the phase trains these in place of the model, which it runs in evaluation mode.
  std::vector<Variable> architecture_parameters;
  /// Extra state to update with each optimizer step, such as the search's cost controller.
  std::vector<StateChange> extra_changes;
  /// Appends the feeds that the masks need (temperature, noise key). `update` counts from the start of this
  /// phase's pass in `epoch`.
  std::function<void(int64_t epoch, int64_t update, std::vector<Feed>& feeds)> add_feeds;
};

}  // namespace gradus
