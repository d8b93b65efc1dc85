#pragma once

#include <set>

#include "train/norm_statistics.h"
#include "train/run_files.h"

namespace gradus {

/// The newest checkpoints of a run, or all of them; and those with the best validation scores. Oldest first.
std::vector<fs::path> last_checkpoints(const RunFiles& run, std::optional<int64_t> count);
std::vector<fs::path> best_checkpoints(const RunFiles& run, int64_t count);

/// The mean of the weights in some files, worked out one tensor at a time.
class Average {
 public:
  /// Opens each file, saying so, and refuses one that differs from the first. Tensors whose names hold a
  /// match of a pattern are taken from the newest file, as all integers are.
  Average(const std::vector<fs::path>& inputs, const std::vector<std::string>& ignored_patterns);

  /// That of the highest step, or the last where steps do not tell.
  const ModelFile& newest() const { return files_[newest_]; }

  /// Puts the statistics that the averaged weights give on training batches in place of the averaged ones.
  void recompute_norm(Settings settings, int64_t most_batches);
  void write(const fs::path& path);

 private:
  bool is_averaged(const std::string& name) const;
  std::vector<double> mean(const std::string& name);

  std::vector<ModelFile> files_;
  size_t newest_ = 0;
  std::set<std::string> ignored_;
  NormStatistics recomputed_;
};

}  // namespace gradus
