#pragma once

#include "base/files.h"
#include "train/run/experiment.h"
#include "train/run/observer.h"

namespace gradus {

/// Notes each update's loss while the rate rises, and ends the run once that loss takes off.
class RateFinder : public Observer {
 public:
  explicit RateFinder(Experiment& experiment) : sweep_(experiment.progress.sweep) {}
  void on_step(const Position& at, const StepResult& result) override;
  bool awaits(const Position& /*at*/) const override { return true; }
  bool ends_run() const override { return sweep_.has_diverged; }

 private:
  RateSweep& sweep_;
};

/// Draws the losses against the rates, and prints what was found.
void report_sweep(const RateSweep& sweep, const fs::path& plot);

}  // namespace gradus
