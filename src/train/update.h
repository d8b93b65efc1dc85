#pragma once

#include "train/programs.h"

namespace gradus {

/// What an update is made from.
struct Terms {
  Value loss;
  optim::Updates gradients;
  Effect statistics;
  std::optional<Value> mean_weight;  // Of the examples, where it may differ from 1.
};

/// Clips, updates and commits, or drops an update that is not finite.
Programs::Update update_from(Terms terms, const Settings& settings, const Programs& programs);

}  // namespace gradus
