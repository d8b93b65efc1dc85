#pragma once

#include "data/loader.h"
#include "gradus/session.h"
#include "train/step/programs.h"
#include "train/step/timeline.h"
#include "train/storage/progress.h"

namespace gradus {

struct StepResult {
  MetricSums tally;
  std::optional<double> gradient_norm;  ///< Of the update that the step applied, before clipping.
  bool skipped_update = false;          ///< Whether it closed an update that was not finite.
  bool overflowed = false;              ///< Whether fp16 gradient overflow may have caused the skip.
};

/// A model with its weights and optimizer: runs the programs on batches.
class Learner {
 public:
  /// With `accumulates`, an update is summed from several batches.
  Learner(const Programs& programs, const std::vector<Phase>& phases, std::shared_ptr<Backend> backend,
          bool accumulates);

  /// Starts training on one batch, which the caller may reuse on return. If the position has no examples it
  /// is a dummy batch, which counts for nothing. After a DeviceMemoryError, all is as it was before the call.
  void start(const Batch& batch, const Position& position);
  /// Waits for the oldest `batches` micro-batches, which make up one step, and returns their combined result.
  StepResult finish(int batches);
  /// Whether the back end is asynchronous, so that start() returns before the step has finished.
  bool is_async() const { return is_async_; }
  /// Switches to gradient accumulation. Call it before an update's first micro-batch; if already
  /// accumulating, at any time.
  void start_accumulating() { choose_fetches(true); }

  struct Evaluated {
    MetricSums tally;
    std::optional<Tensor> logits;  ///< With several labels.
  };
  /// With the phase's masks as they are at the position.
  Evaluated evaluate(const Batch& batch, const Position& position);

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
    void wait();

    const Programs::Metrics* score = nullptr;  // Null for a stand-in.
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
  bool is_async_;
  Session session_;
  // Kept from step to step, so that a step allocates nothing.
  std::vector<Fetches> fetches_;
  std::vector<MicroBatch> started_;
  std::vector<Feed> batch_feeds_, apply_feeds_;
  std::vector<Fetch> evaluation_fetches_;
  Tensor momentum_ = 0.0;
  Tensor learning_rate_ = 0.0;
  Tensor group_rates_{TensorType{f32, {kMaxParameterGroups}}};
  Tensor run_fraction_ = 0.0;
  Tensor example_weight_ = 0.0;
  Tensor starts_update_ = 0.0;
  Tensor all_reduces_ = 0.0;
  Tensor later_groups_ = 0.0;
};

}  // namespace gradus
