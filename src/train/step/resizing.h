#pragma once

#include "data/loader.h"
#include "settings/run_config.h"

// Progressive resizing: a run in phases, each of which trains on images of its own size.
namespace gradus {

/// The epoch, from 0, at which each phase starts. A run without resizing has one phase. Refuses portions that
/// do not fit.
std::vector<int64_t> phase_starts(const RunConfig& config, int64_t epochs);

/// The [H, W, C] that each phase trains on, where the transforms give this one.
std::vector<Shape> phase_images(const RunConfig& config, const Shape& image);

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
