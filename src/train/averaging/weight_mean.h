#pragma once

#include <set>

#include "train/step/norm_statistics.h"
#include "train/storage/model_file.h"

namespace gradus {

/// The mean of the weights in some files, worked out one tensor at a time.
class WeightMean {
 public:
  /// Opens each file, saying so, and refuses one that differs from the first.
  WeightMean(const std::vector<fs::path>& inputs, const std::vector<std::string>& ignored_patterns);

  /// That of the highest step, or the last by name where steps do not tell.
  const ModelFile& newest() const { return files_.back(); }

  /// Puts the statistics that the averaged weights give on training batches in place of the averaged ones.
  void recompute_norm(Settings settings, int64_t max_batches, const Dataset* arrays);
  void write(const fs::path& path);

 private:
  bool is_averaged(const std::string& name) const;
  std::vector<double> mean(const std::string& name);

  std::vector<ModelFile> files_;
  std::set<std::string> ignored_;
  NormStatistics recomputed_;
};

}  // namespace gradus
