#pragma once

#include "data/loader.h"
#include "train/setup/phase.h"

namespace gradus {

/// Progressive resizing: divides a phase of so many epochs into one for each of resizing.scales. Some may get
/// no epochs. Refuses portions that do not fit the scales.
std::vector<Phase> resized_phases(const RunConfig& config, const Phase& whole, int64_t epochs);

/// Resizes batches bilinearly, with pixels at their centres and no antialiasing.
class BatchResizer {
 public:
  explicit BatchResizer(ThreadPool& pool) : pool_(pool) {}

  /// The batch with images of this height and width. The next call writes over it.
  const Batch& resize(const Batch& batch, int64_t height, int64_t width);

 private:
  ThreadPool& pool_;
  std::optional<Batch> resized_;
};

}  // namespace gradus
