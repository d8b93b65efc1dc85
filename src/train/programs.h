#pragma once

#include "gradus/optim.h"
#include "settings/settings.h"

namespace gradus {

/// The graph of a run: what it is fed, and what each kind of step fetches.
///
/// An update is a sum over its examples. `accumulate` adds one step's part of the gradient and stages the
/// running statistics; `apply` clips, updates and commits. Until then the model is as the last update left
/// it. Where an update is a single step, `accumulate` does it all and `apply` is empty.
struct Programs {
  /// For a model that takes images of this [H, W, C].
  Programs(const Settings& settings, const Shape& image);

  /// Sums over a batch.
  struct Score {
    Value loss, correct;
  };

  Graph graph;
  Value images, labels, keys;
  Value learning_rate;
  Value example_weight;  ///< 1 / the examples in the update.
  Value opens_update;    ///< 1 in an update's first step, and else 0.

  Score training, evaluation;
  Effect accumulate, apply;
  Value gradient_norm;  ///< Before clipping; empty without it.

  std::vector<Variable> weights;  ///< Parameters and running statistics: all that an export holds.
  int64_t parameters = 0;
  bool has_batch_norm = false;
};

}  // namespace gradus
