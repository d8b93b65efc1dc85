#pragma once

#include "data/dataset.h"
#include "settings/reader.h"

namespace gradus {

struct AverageOptions {
  /// So many of a run folder's checkpoints: the newest, or those with the best validation scores. By default
  /// all.
  std::optional<int64_t> last, best;
  /// Tensors whose names hold a match of a pattern are taken from the newest file, as all integers are.
  std::vector<std::string> ignored;
  std::optional<std::string> output;  ///< By default in the run's folder.

  /// If set, batch-norm statistics are measured anew. It adds the user's settings to those of the newest
  /// file.
  std::function<Settings(SettingsReader)> recompute_with;
  int64_t max_batches = INT64_MAX;
  const Dataset* arrays = nullptr;  ///< In place of data.source.
};

/// Writes the mean of the weights in some files, or in one run folder's checkpoints. Returns where.
fs::path average(const std::vector<fs::path>& inputs, const AverageOptions& options);

}  // namespace gradus
