#pragma once

#include <span>

#include "base/files.h"

namespace gradus {

/// The features that one network has given for pictures, on disk, by the digest of each picture's content.
///
/// Its folder has two files that only grow: `features` has a row of floats for each picture, and `digests`
/// has the picture's digest and the row's checksum. Processes may share them, and a kill or a power cut loses
/// at most some rows.
class FeatureCache {
 public:
  /// In the folder `key` of `root`, for rows of `width` floats.
  FeatureCache(const fs::path& root, const std::string& key, int64_t width);
  FeatureCache(const FeatureCache&) = delete;
  FeatureCache& operator=(const FeatureCache&) = delete;
  ~FeatureCache();

  int64_t width() const { return width_; }
  /// For each digest, a row that is sound, or -1.
  std::vector<int64_t> find(const std::vector<uint64_t>& digests) const;
  /// Returns the new row.
  int64_t add(uint64_t digest, std::span<const float> features);
  /// As many consecutive rows as fill the span.
  void read(int64_t row, std::span<float> features) const;
  /// Removes folders of the root, the least recently used first, until the rest fit. Processes that have one
  /// open can go on using it.
  void trim(int64_t bytes) const;

 private:
  bool try_read(int64_t row, std::span<float> features) const;

  fs::path root_, folder_;
  int64_t width_;
  int digests_ = -1, features_ = -1;  // File descriptors.
};

}  // namespace gradus
