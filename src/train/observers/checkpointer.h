#pragma once

#include "base/stopwatch.h"
#include "train/run/experiment.h"
#include "train/run/observer.h"
#include "train/storage/run_files.h"

namespace gradus {

/// Saves a checkpoint when one is due or the score is the best so far, and then removes the oldest.
class Checkpointer : public Observer {
 public:
  Checkpointer(RunFiles files, Experiment& experiment, std::function<void()> after_saving)
      : files_(std::move(files)), run_(experiment), after_saving_(std::move(after_saving)) {}

  bool awaits(const Position& at) const override { return is_due(at); }
  void on_step(const Position& at, const StepResult& result) override;
  void on_report(const Report& report) override;
  void between_steps() override;
  /// Saves now, unless nothing has happened since the last time.
  void save();
  /// Saves all whole updates, once the data of a step or of a validation could not be loaded.
  void save_after_failure();

 private:
  bool is_due(const Position& at) const;
  void write();
  void remove_oldest() const;

  RunFiles files_;
  Experiment& run_;
  std::function<void()> after_saving_;
  Stopwatch since_saved_;
  bool is_saved_ = true;
  bool is_owed_ = false;  // One was due when the run could not be saved.
};

}  // namespace gradus
