#pragma once

#include "gradus/optim.h"
#include "nn/scope.h"
#include "ops/normalization.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"
#include "train/setup/phase.h"
#include "train/step/loss_scale.h"
#include "train/step/result_model.h"

namespace gradus {

/// The graph of a run: what it is fed, and what each kind of step fetches.
struct Programs {
  /// For a model that takes images of this [H, W, C]. With `may_lack_examples`, a batch may have empty slots
  /// for bad picture files.
  Programs(const RunConfig& config, const Graph& run_graph, const Shape& image,
           const std::vector<Phase>& phases, bool may_lack_examples, const Ranks& ranks);

  /// Sums over a batch.
  struct Score {
    Value loss, correct;
    Value weighted_loss, weight;  ///< By the targets' weights. The second is set only where those matter.
    Value top5;
    Value penalty, cost;  ///< The same for every example, and not summed. Each may be unset.
  };

  struct Update {
    Effect effect;
    Value gradient_norm;  ///< Before clipping.
    Value is_applied;     ///< 1 where the update is finite, and 0 where it is dropped.
    std::vector<Variable> optimizer_state;
    Value overflowed;  ///< 1 where the loss scale may be to blame for that. Unset without one.
  };

  /// The step of one phase. An update is a sum over its examples. `accumulate` adds one micro-batch's part of
  /// the gradient and of the change in the running statistics, and after the last micro-batch those of the
  /// other ranks. `apply` clips, updates and commits, or drops an update that is not finite. Until then the
  /// model is as the last update left it. Where a rank has only one micro-batch in an update, `whole` does
  /// all of it.
  struct Training {
    Value images;
    Score score;
    Effect accumulate;
    Update apply, whole;
    std::vector<Variable> pending;  ///< The sums of an update under way. The next update starts them anew.
    /// Each parameter with the variable that keeps its last gradient. Empty unless histograms are wanted.
    std::vector<std::pair<Variable, Variable>> kept_gradients;
  };

  Graph graph;
  Value images, targets, keys, present;  ///< As in a Batch.
  Value learning_rate, momentum;
  Value epochs_done;     ///< The epoch, from 0, over the number of epochs.
  Value example_weight;  ///< 1 / the examples in the update.
  Value opens_update;    ///< 1 in an update's first step, and else 0.
  Value joins_sums;      ///< As in a Position.
  std::shared_ptr<const BatchShard> shard;

  std::optional<LossScale> loss_scale;  ///< In fp16.
  bool has_empty_slots;

  Scope model;                     ///< The model in training, at the full size of its images.
  std::vector<Training> training;  ///< For each phase.
  ResultModel result;              ///< Under masks, it is the weights themselves.
  Score evaluation;                ///< Of the result.

  std::vector<Variable> weights;  ///< Parameters and running statistics: all that an export holds.
  std::vector<Variable> state;    ///< All else that updates change: the optimizer's, and the moving average.
  int64_t parameters = 0;
  int64_t frozen_parameters = 0;
  int64_t norm_group = 0;
  bool has_batch_norm = false;
  bool accumulates = false;  ///< Whether an update has steps that run apart.
};

}  // namespace gradus
