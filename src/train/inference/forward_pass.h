#pragma once

#include "backends/cpu/frozen.h"
#include "train/inference/inference_model.h"

namespace gradus {

/// The fastest way from images to some outputs of a saved model. On the CPU that is a FrozenPass. On another
/// device, or where the memory limit has no room to freeze the weights, it is the model's session.
class ForwardPass {
 public:
  /// The model and the file must outlive it.
  ForwardPass(const RunConfig& config, InferenceModel& model, SavedModel& saved, Values outputs);

  /// Readies it for a loader's pictures, and returns how many a batch should have.
  int64_t prepare(const Loader& loader);
  /// After `prepare`. Each result has a row for each image.
  std::vector<Tensor> run(const Tensor& images);
  /// What the loaders' splits should decode within.
  const std::shared_ptr<DecodeBudget>& budget() const { return budget_; }

 private:
  InferenceModel& model_;
  SavedModel& saved_;
  Values outputs_;
  std::shared_ptr<DecodeBudget> budget_;
  std::optional<cpu::FrozenPass> frozen_;
  int64_t frozen_batch_ = 0;
};

}  // namespace gradus
