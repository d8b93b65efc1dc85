#pragma once

#include "train/storage/run_result.h"

namespace gradus {

/// What `gradus compare` lists of a run.
struct ComparedRun {
  std::string folder;
  RunResult result;  ///< Without examples if it has no score.
  bool is_finished = false;
  std::optional<double> seconds;
  std::optional<int64_t> model_bytes;
  Json settings;  ///< Those in which the runs differ, by name.
};

struct Comparison {
  std::vector<ComparedRun> runs;
  /// Whether the runs are of the same examples, without which their scores say little about each other.
  bool has_same_data = true;
};

Comparison compare_runs(const std::vector<std::string>& folders);

}  // namespace gradus
