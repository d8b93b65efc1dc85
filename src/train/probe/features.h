#pragma once

#include "train/inference/inference_model.h"
#include "train/probe/feature_cache.h"
#include "train/ranks/bad_files.h"
#include "train/setup/linear_head.h"

namespace gradus {

/// The features of a split's examples, which stay on disk.
struct Features {
  int64_t size() const { return std::ssize(rows); }
  int64_t width() const { return cache.width(); }
  /// False for a bad file.
  bool has(int64_t index) const { return rows[index] >= 0; }
  /// As many examples as fill the span, from `first` on. It leaves the places of bad files alone.
  void read(int64_t first, std::span<float> features) const;

  const Split& split;
  const FeatureCache& cache;
  std::vector<int64_t> rows;  ///< In the cache.
};

/// Takes pictures through a frozen network, unless the cache has their features.
class FeaturePass {
 public:
  FeaturePass(const RunConfig& config, const Dataset& data, InferenceModel& network, const LinearHead& head,
              const Ranks& ranks);

  /// The ranks share the work, and must call it together. Only the leader gets a result. After a signal it
  /// throws Stopped.
  std::optional<Features> features_of(const Split& split);
  /// Brings the cache within probe.cache_limit.
  void trim_cache() const;

  int64_t computed = 0;  ///< The pictures that were not in the cache.

 private:
  /// A row of features for each example, after a float that says whether the example could be read.
  std::string compute(Loader& loader, const Part& part);

  const RunConfig& config_;
  const Dataset& data_;
  InferenceModel& network_;
  Value features_;
  const Ranks& ranks_;
  BadFiles bad_files_;
  std::optional<FeatureCache> cache_;
};

}  // namespace gradus
