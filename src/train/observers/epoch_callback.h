#pragma once

#include "train/observers/epoch_observer.h"

namespace gradus {

/// Tells the trainer's caller of each epoch.
class EpochCallback : public EpochObserver {
 public:
  /// The metrics are those of an EpochObserver. The epoch counts from 1.
  using Function = std::function<void(int64_t epoch, int64_t step, const Json& metrics)>;

  EpochCallback(const Experiment& experiment, Function function)
      : EpochObserver(experiment), progress_(experiment.progress), function_(std::move(function)) {}

 private:
  void on_epoch(int64_t epoch, const Json& metrics) override {
    if (function_) function_(epoch + 1, progress_.step, metrics);
  }

  const Progress& progress_;
  Function function_;
};

}  // namespace gradus
