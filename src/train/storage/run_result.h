#pragma once

#include "base/stopwatch.h"
#include "train/storage/confidence.h"
#include "train/storage/run_files.h"

namespace gradus {

/// result.json: what a finished run has found out about the weights that it exported.
struct RunResult {
  /// Nothing if the run has none, or after a warning if it is damaged.
  static std::optional<RunResult> read(const RunFiles& run);
  void write(const RunFiles& run) const;

  int64_t step = 0;
  bool is_probe = false;
  bool is_cross_validated = false;
  int64_t examples = 0, correct = 0;
  std::optional<double> mean_average_precision;
  Confidence confidence;
  bool is_augmented = false;  ///< Whether the score is with test-time augmentation.
};

/// The time of all the commands that have trained the run, but for those that were killed.
std::optional<double> seconds_spent(const RunFiles& run);

/// Adds the time that it has lived to a run's, once it has been given one.
class RunClock {
 public:
  RunClock() = default;
  RunClock(const RunClock&) = delete;
  RunClock& operator=(const RunClock&) = delete;
  ~RunClock();

  void count_for(const RunFiles& run) { run_ = run; }

 private:
  Stopwatch watch_;
  std::optional<RunFiles> run_;
};

}  // namespace gradus
