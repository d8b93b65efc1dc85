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
  /// With `accumulates`, an update is summed from several batches.
  Learner(const Programs& programs, const std::vector<Phase>& phases, std::shared_ptr<Backend> backend,
          bool accumulates);

  /// Trains on one batch, which is free again on return. At a position without examples it is a stand-in,
  /// which counts for nothing. After a DeviceMemoryError, all is as it was before the call.
  void start(const Batch& batch, const Position& position);
  /// What came of the oldest batches that were started, which belong to one step.
  StepResult finish(int batches);
  /// Whether a device computes between the two.
  bool runs_ahead() const { return runs_ahead_; }
  /// Before an update's first batch, or if that is so already.
  void start_accumulating() { choose_fetches(true); }

  /// With the phase's masks as they are at the position.
  Tally evaluate(const Batch& batch, const Position& position);

  const Programs& programs() const { return programs_; }
  Session& session() { return session_; }

 private:
  /// What a step fetches in one phase.
  struct Fetches {
    const Programs::Training& training;
    const Programs::Update& update;
    std::vector<Fetch> step_fetches, apply_fetches;
  };

  /// A batch that has been started.
  struct MicroBatch {
    /// Waits for its results, and lets go of them.
    void settle();

    const Programs::Score* score = nullptr;    // Null for a stand-in.
    const Programs::Update* update = nullptr;  // Null unless it closes one.
    int64_t examples = 0;
    Results of_step, of_update;
    StepResult result;
  };

  void choose_fetches(bool accumulates);
  void move_to(const Position& at);
  Results run(Value images, const Batch& batch, const Position& at, const std::vector<Fetch>& fetches);

  const Programs& programs_;
  const std::vector<Phase>& phases_;
  bool runs_ahead_;
  Session session_;
  // Kept from step to step, so that a step allocates nothing.
  std::vector<Fetches> fetches_;
  std::vector<MicroBatch> started_;
  std::vector<Feed> batch_feeds_, apply_feeds_;
  std::vector<Fetch> evaluation_fetches_;
  Tensor momentum_ = 0.0;
  Tensor learning_rate_ = 0.0;
  Tensor epochs_done_ = 0.0;
  Tensor example_weight_ = 0.0;
  Tensor opens_update_ = 0.0;
  Tensor joins_sums_ = 0.0;
  Tensor later_groups_ = 0.0;
};

}  // namespace gradus
