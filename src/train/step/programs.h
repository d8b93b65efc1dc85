#pragma once

#include "gradus/optim.h"
#include "nn/scope.h"
#include "ops/normalization.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"
#include "train/search/supernet.h"
#include "train/step/loss_scale.h"
#include "train/step/result_model.h"

namespace gradus {

/// The graph of a run: what it is fed, and what each kind of step fetches.
///
/// An update is a sum over its examples. `accumulate` adds one piece's part of the gradient and of the change
/// in the running statistics, and after the last piece those of the other ranks. `apply` clips, updates and
/// commits, or drops an update that is not finite. Until then the model is as the last update left it. Where
/// a rank computes its share of an update in one piece, `whole` does it all.
struct Programs {
  /// For a model that takes images of this [H, W, C]. Picture files may turn out to be bad.
  Programs(const RunConfig& config, const Shape& image, bool may_lack_examples, const Search* search,
           const Ranks& ranks);

  /// The programs that train in a Position's phase. They share the graph and its variables.
  const Programs& in_phase(int64_t phase) const { return phases_[phase] ? *phases_[phase] : *this; }
  int64_t phases() const { return std::ssize(phases_); }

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
    Value overflowed;     ///< 1 where the loss scale may be to blame for that. Unset without one.
  };

  Graph graph;
  Value images, targets, keys, present;  ///< As in a Batch.
  Value learning_rate, momentum;
  Value epochs_done;     ///< The epoch, from 0, over the number of epochs.
  Value example_weight;  ///< 1 / the examples in the update.
  Value opens_update;    ///< 1 in an update's first step, and else 0.
  Value joins_sums;      ///< As in a Position.
  std::shared_ptr<const BatchShare> share;

  std::shared_ptr<const Supernet> supernet;  ///< Null outside a search.

  std::optional<LossScale> loss_scale;  ///< In fp16.
  ResultModel result;                   ///< In a search, the weights themselves.
  Score training, evaluation;           ///< The second is of the result.
  Effect accumulate;
  Update apply, whole;

  std::vector<Variable> weights;  ///< Parameters and running statistics: all that an export holds.
  Head head;
  std::vector<Variable> state;    ///< The optimizer's, and the moving average.
  std::vector<Variable> pending;  ///< The sums of an update under way. The next update starts them anew.
  /// Each parameter with the variable that keeps its last gradient. Empty unless histograms are wanted.
  std::vector<std::pair<Variable, Variable>> kept_gradients;
  int64_t parameters = 0;
  int64_t frozen_parameters = 0;
  int64_t norm_group = 0;
  bool has_batch_norm = false;
  bool accumulates = false;  ///< Whether an update has steps that run apart.
  bool trains_architecture = false;

 private:
  void build_training(const RunConfig& config, bool may_lack_examples);
  /// From `training`, with the optimizer that the settings name.
  void build_updates(const RunConfig& config, const std::vector<Variable>& trained,
                     const std::vector<StateChange>& changes);
  std::shared_ptr<const Programs> for_architecture(const RunConfig& config, bool may_lack_examples) const;
  std::shared_ptr<const Programs> for_images(const RunConfig& config, const Shape& image,
                                             bool may_lack_examples) const;

  std::shared_ptr<Communicator> ranks_;
  std::vector<std::shared_ptr<const Programs>> phases_;  // Null for these very programs.
};

}  // namespace gradus
