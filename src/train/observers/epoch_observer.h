#pragma once

#include "train/run/experiment.h"
#include "train/run/observer.h"

namespace gradus {

/// Gathers each epoch's metrics for a monitoring service. It comes after the checkpointer.
class EpochObserver : public Observer {
 public:
  explicit EpochObserver(const Experiment& experiment);
  void on_step(const Position& at, const StepResult& result) override;
  void on_report(const Report& report) override;
  void between_steps() override;

 protected:
  /// The epoch counts from 0. The metrics are finite, and have Keras's names and order.
  virtual void on_epoch(int64_t epoch, const Json& metrics) = 0;

 private:
  const Experiment& run_;
  double rate_;  // Of the last step, whatever a plateau has made of it since.
  std::optional<Report> validation_;
};

}  // namespace gradus
