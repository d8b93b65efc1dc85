#pragma once

#include "train/run/experiment.h"
#include "train/run/observer.h"

namespace gradus {

/// Counts the updates that were skipped for not being finite, and fails a run that does not recover.
class DivergenceWatch : public Observer {
 public:
  explicit DivergenceWatch(Experiment& experiment) : run_(experiment) {}
  void on_step(const Position& at, const StepResult& result) override;
  void on_report(const Report& report) override;

 private:
  Experiment& run_;
};

}  // namespace gradus
