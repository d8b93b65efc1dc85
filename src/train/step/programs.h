#pragma once

#include "gradus/optim.h"
#include "ops/normalization.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"
#include "train/setup/phase.h"
#include "train/step/loss_scale.h"
#include "train/step/result_model.h"

namespace gradus {

/// The graph of a run: what it is fed, and what each kind of step fetches.
struct Programs {
  /// For a model that takes images of this [H, W, C]. A bad picture file leaves an empty slot in its batch.
  Programs(const RunConfig& config, Graph run_graph, const Shape& image, const std::vector<Phase>& phases,
           bool has_picture_files, const Ranks& ranks);

  /// Sums over a batch.
  struct Metrics {
    Value loss, correct;
    Value weighted_loss;  ///< What is differentiated. It includes any auxiliary loss.
    Value weight;         ///< The sum of the example weights. Unset if all are 1.
    Value top5;
    Value penalty, cost;  ///< The same for every example, and not summed. Each may be unset.
    Value logits;         ///< With several labels, whose scores are no sums over examples.
  };

  struct Update {
    Effect effect;
    Value gradient_norm;  ///< Before clipping.
    Value is_applied;     ///< 1 where the update is finite, and 0 where it is dropped.
    std::vector<Variable> optimizer_state;
    /// 1 if the update was skipped and fp16 gradient overflow may be the cause. Unset without loss scaling.
    Value overflowed;
  };

  /// The step of one phase. An update is a sum over its examples. `accumulate` adds one micro-batch's part of
  /// the gradient and of the change in the running statistics, and after the last micro-batch those of the
  /// other ranks. `apply` clips, updates and commits, or drops an update that is not finite. Until then the
  /// model is as the last update left it. Where a rank has only one micro-batch in an update, `fused` does
  /// all of it.
  struct Training {
    Value images;
    Metrics score;
    Effect accumulate;
    Update apply, fused;
    /// The accumulated gradients, statistics and loss. The first micro-batch of an update overwrites them.
    std::vector<Variable> accumulators;
    /// Each parameter with the variable that keeps its last gradient. Empty unless histograms are wanted.
    std::vector<std::pair<Variable, Variable>> kept_gradients;
  };

  Graph graph;
  Value images, targets, keys, present;  ///< As in a Batch.
  Value learning_rate, group_rates, momentum;
  Value run_fraction;    ///< The epoch, from 0, over the number of epochs.
  Value example_weight;  ///< 1 / the examples in the update.
  Value starts_update;   ///< 1 in an update's first step, and else 0.
  Value all_reduces;     ///< As in a Position.
  std::shared_ptr<const BatchShard> shard;

  std::optional<LossScale> loss_scale;  ///< In fp16.
  bool may_have_bad_files;

  Scope model;                     ///< The model in training, at the full size of its images.
  std::vector<Training> training;  ///< For each phase.
  /// The model that is evaluated. In a search it uses the training weights, with no EMA or recomputed
  /// statistics.
  ResultModel result;
  Metrics evaluation;  ///< Of the result.

  std::vector<Variable> weights;  ///< Parameters and running statistics: all that an export holds.
  /// The other variables that an update changes: optimizer state, EMA, loss scale and the search's
  /// controller.
  std::vector<Variable> state;
  int64_t parameters = 0;
  int64_t frozen_parameters = 0;
  int64_t norm_group = 0;
  bool has_batch_norm = false;
  /// Whether gradients are accumulated over several steps (steps that share a norm group count as one).
  bool accumulates = false;
};

}  // namespace gradus
