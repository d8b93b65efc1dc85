#pragma once

#include "train/step/programs.h"

namespace gradus {

/// What an update is made from. Each is a sum over its examples.
struct Terms {
  /// Returns a copy with `replacement` applied to each term. Gradients go last layer first, as the backward
  /// pass produces them.
  Terms mapped(const std::function<Value(const std::string& name, Value term)>& replacement) const;

  Value loss;
  optim::Updates gradients;
  optim::Updates changes;            // Of the running statistics, in f32.
  std::optional<Value> mean_weight;  // Of the examples, where it may differ from 1.
};

/// Clips, updates and commits, or drops an update that is not finite.
Programs::Update update_from(Terms terms, const RunConfig& config, const Programs& programs,
                             const Phase& phase);

}  // namespace gradus
