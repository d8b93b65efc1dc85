#pragma once

#include <sys/types.h>

#include "train/observers/epoch_observer.h"
#include "train/storage/run_files.h"

namespace gradus {

/// Reports a run to Weights & Biases, if the settings ask for that. The run only adds lines to a file.
/// wandb_follower.py, a process of its own, hands them to the service's client until its stdin closes.
class WandbReporter : public EpochObserver {
 public:
  WandbReporter(const RunFiles& files, const Experiment& experiment, const Json& described);
  WandbReporter(const WandbReporter&) = delete;
  WandbReporter& operator=(const WandbReporter&) = delete;
  /// Leaves the follower to end by itself.
  ~WandbReporter() override { close_pipe(); }

  /// Marks the run as complete, and waits a while for the follower.
  void finish();

 private:
  void on_epoch(int64_t epoch, const Json& metrics) override;
  void start(const RunConfig& config, const Json& described);
  /// Warns once it has failed.
  bool is_following();
  void close_pipe();

  fs::path feed_, log_;
  pid_t follower_ = 0;
  int pipe_ = -1;
};

}  // namespace gradus
