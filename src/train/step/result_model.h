#pragma once

#include "settings/run_config.h"
#include "train/step/norm_statistics.h"
#include "train/storage/model_file.h"

namespace gradus {

/// The model that a run validates and hands over: the moving average of the weights if it keeps one, with
/// batch-norm statistics that fit them.
///
/// Running statistics trained from scratch are stale while their initial values still have weight, if they
/// move slowly, or in a moving average. The result then has statistics that are measured on training batches.
struct ResultModel {
  ResultModel() = default;
  /// In the graph of a model that has been built for training, with its moving average.
  ResultModel(const RunConfig& config, Value images, Value present, bool has_batch_norm);

  /// A scope in which layers read the EMA weights and recomputed statistics, where those exist.
  Scope scope(const Graph& graph) const;
  std::vector<Variable> measured_variables() const;
  /// Whether the running statistics lag behind the weights however long the run is.
  bool has_slow_statistics() const;
  /// Whether the running statistics do not fit the result, after they have moved so many times.
  bool needs_measuring(int64_t norm_groups) const;

  bool is_average = false;
  StatisticsMeter meter;
  int64_t group = 0;  ///< The examples of each batch that is measured.
  double min_momentum = 1;
  /// Each running statistic that began untrained, with the variable that the result has for it.
  std::vector<std::pair<Variable, Variable>> measured;
};

/// Calls `build` with sharding turned off, so that its batch norms use the local batch alone.
Value on_whole_batches(Value present, const std::function<Value()>& build);

}  // namespace gradus
