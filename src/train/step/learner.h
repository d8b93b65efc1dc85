#pragma once

#include "data/loader.h"
#include "gradus/session.h"
#include "train/step/programs.h"
#include "train/step/timeline.h"
#include "train/storage/progress.h"

namespace gradus {

struct StepResult {
  Tally tally;
  std::optional<double> gradient_norm;  ///< Of the update that the step applied, before clipping.
  bool dropped_update = false;          ///< Whether it closed an update that was not finite.
  bool overflowed = false;              ///< Whether the loss scale may be to blame for that.
};

/// A model with its weights and optimizer: runs the programs on batches.
class Learner {
 public:
  /// With `in_pieces`, an update is summed from several batches.
  Learner(const Programs& programs, std::shared_ptr<Backend> backend, bool in_pieces);

  /// Trains on one batch, which is free again on return. At a position without examples it is a stand-in,
  /// which counts for nothing. After a DeviceMemoryError, all is as it was before the call.
  void start(const Batch& batch, const Position& position);
  /// What came of the oldest batches that were started, which belong to one step.
  StepResult finish(int batches);
  /// Whether a device computes between the two.
  bool runs_ahead() const { return runs_ahead_; }
  /// Before an update's first batch, or if that is so already.
  void sum_in_pieces() { choose_fetches(true); }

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

  /// A batch that has been started.
  struct Piece {
    /// Waits for its results, and lets go of them.
    void settle();

    const Programs::Score* score = nullptr;    // Null for a stand-in.
    const Programs::Update* update = nullptr;  // Null unless it closes one.
    int64_t examples = 0;
    Results of_step, of_update;
    StepResult result;
  };

  void choose_fetches(bool in_pieces);
  void move_to(const Position& at);
  Results run(Value images, const Batch& batch, const std::vector<Fetch>& fetches);

  const Programs& programs_;
  bool runs_ahead_;
  Session session_;
  // Kept from step to step, so that a step allocates nothing.
  std::vector<Phase> phases_;
  std::vector<Piece> started_;
  std::vector<Feed> batch_feeds_, apply_feeds_;
  std::vector<Fetch> evaluation_fetches_;
  Tensor momentum_ = 0.0;
  Tensor learning_rate_ = 0.0;
  Tensor epochs_done_ = 0.0;
  Tensor example_weight_ = 0.0;
  Tensor opens_update_ = 0.0;
  Tensor joins_sums_ = 0.0;
  Tensor later_groups_ = 0.0;
  Tensor temperature_ = 0.0;
  Tensor noise_key_{TensorType{i32, {1, 2}}};
};

}  // namespace gradus
