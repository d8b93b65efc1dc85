#pragma once

#include "gradus/nn.h"
#include "nn/scope.h"
#include "settings/run_config.h"

namespace gradus {

struct Search;

/// What a search adds to a model and to its loss.
struct Masking {
  std::map<std::string, Value> masks;  ///< As in ModelOptions.
  Value penalty;
  Value cost;  ///< Set where it is a part of the penalty.
};

/// The part of a search's graph that decides the widths.
struct Supernet {
  Supernet(const Search& search, const RunConfig& config, const Graph& graph);

  Value temperature;
  Value noise_key;               ///< i32 [1, 2], which all the steps of an update share.
  std::vector<Variable> alphas;  ///< For each mask of the space.
  Masking for_weights, for_architecture, for_evaluation;
  /// How each update of the architecture steers the cost's weight to a target.
  std::vector<StateChange> steering;
};

}  // namespace gradus
