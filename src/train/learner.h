#pragma once

#include "data/loader.h"
#include "gradus/session.h"
#include "train/programs.h"
#include "train/progress.h"
#include "train/timeline.h"

namespace gradus {

struct StepResult {
  Tally tally;
  std::optional<double> gradient_norm;  ///< Of the update that the step applied, before clipping.
  bool dropped_update = false;          ///< Whether it closed an update that was not finite.
};

/// A model with its weights and optimizer: runs the programs on batches.
class Learner {
 public:
  /// With `in_pieces`, an update is summed from several calls of train.
  Learner(const Programs& programs, std::shared_ptr<Backend> backend, bool in_pieces);

  /// At a position without examples the batch is a stand-in, which counts for nothing.
  StepResult train(const Batch& batch, const Position& position);
  /// With the masks of a search as they are at the position.
  Tally evaluate(const Batch& batch, const Position& position);

  const Programs& programs() const { return programs_; }
  Session& session() { return session_; }

 private:
  /// What a step fetches in one phase.
  struct Phase {
    const Programs& programs;
    const Programs::Update& update;
    std::vector<Fetch> step_fetches, apply_fetches;
  };

  void move_to(const Position& position);
  Results run(Value images, const Batch& batch, const std::vector<Fetch>& fetches);

  const Programs& programs_;
  Session session_;
  // Kept from step to step, so that a step allocates nothing.
  std::vector<Phase> phases_;
  std::vector<Feed> batch_feeds_, apply_feeds_;
  std::vector<Fetch> evaluation_fetches_;
  Tensor momentum_ = 0.0;
  Tensor learning_rate_ = 0.0;
  Tensor epochs_done_ = 0.0;
  Tensor example_weight_ = 0.0;
  Tensor opens_update_ = 0.0;
  Tensor joins_sums_ = 0.0;
  Tensor later_groups_ = 0.0;
  Tensor has_examples_ = 0.0;
  Tensor group_examples_ = 0.0;
  Tensor temperature_ = 0.0;
  Tensor noise_key_{TensorType{i32, {1, 2}}};
};

}  // namespace gradus
