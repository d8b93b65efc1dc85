#pragma once

#include "base/thread_pool.h"
#include "data/transforms.h"

namespace gradus {

struct Batch {
  Batch(int64_t count, const Shape& image);
  int64_t size() const { return labels.shape()[0]; }

  Tensor images;  ///< f32 [N, H, W, C]
  Tensor labels;  ///< i32 [N]
  Tensor keys;    ///< i32 [N, 2]: the epoch, and each example's index in its split.
};

/// Makes batches on the pool that also computes. What stands at a position of an epoch depends on the seed,
/// the epoch and the position alone, so the loader has no state worth saving.
class Loader {
 public:
  struct Options {
    std::vector<ImageTransform> transforms;
    bool shuffle = false;
    uint64_t seed = 0;
  };

  Loader(Split split, const Shape& source_image, Options options, ThreadPool& pool);

  int64_t size() const { return split_.size(); }
  /// The [H, W, C] after the transforms.
  const Shape& image() const { return image_; }
  /// `count` examples from position `first` on. The next call writes over them.
  const Batch& load(int64_t epoch, int64_t first, int64_t count);
  /// Frees the batch's memory until the next `load`.
  void release() { batch_ = Batch(1, image_); }

 private:
  struct alignas(kCacheLine) Scratch {
    Image image, spare;
  };

  Split split_;
  Options options_;
  Shape image_;
  ThreadPool& pool_;
  std::vector<Scratch> scratch_;
  int64_t ordered_epoch_ = -1;
  std::vector<int64_t> order_;
  Batch batch_;
};

}  // namespace gradus
