#pragma once

#include "data/loader.h"
#include "gradus/session.h"
#include "train/programs.h"
#include "train/timeline.h"

namespace gradus {

/// Sums over examples.
struct Tally {
  Tally& operator+=(const Tally& more) {
    loss += more.loss;
    correct += more.correct;
    examples += more.examples;
    return *this;
  }
  double loss = 0;
  double correct = 0;
  int64_t examples = 0;
};

/// A model with its weights and optimizer: runs the programs on batches.
class Learner {
 public:
  Learner(Programs programs, std::shared_ptr<Backend> backend);

  Tally train(const Batch& batch, const Position& position);
  Tally evaluate(const Batch& batch);
  /// Compiles the training step for batches like this one, and returns the bytes that it will hold.
  int64_t prepare(const Batch& batch);

  /// Of the last update, before clipping. Nothing without clipping.
  std::optional<double> gradient_norm() const { return gradient_norm_; }
  const Programs& programs() const { return programs_; }
  Session& session() { return session_; }

 private:
  void feed(const Batch& batch);

  Programs programs_;
  Session session_;
  // Kept from step to step, so that a step allocates nothing.
  std::vector<Feed> batch_feeds_, apply_feeds_;
  std::vector<Fetch> step_fetches_, apply_fetches_, evaluation_fetches_;
  Tensor learning_rate_ = 0.0;
  Tensor example_weight_ = 0.0;
  Tensor opens_update_ = 0.0;
  std::optional<double> gradient_norm_;
};

}  // namespace gradus
