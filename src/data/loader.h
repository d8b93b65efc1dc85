#pragma once

#include "base/thread_pool.h"
#include "data/mixing.h"
#include "data/transforms.h"
#include "gradus/error.h"

#include <exception>
#include <set>
#include <stdexcept>

namespace gradus {

/// Files that were there at the start have gone or changed, and have not come back.
struct FilesUnavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Batch {
  Batch(int64_t count, const Shape& image, int64_t target_width);
  int64_t size() const { return present.shape()[0]; }

  Tensor images;  ///< f32 [N, H, W, C]
  Tensor keys;    ///< i32 [N, 2]: the epoch, and each example's index in its split.
  /// f32 [N, classes]: each class's weight in the example's loss. Mixing puts weight on a second class, and a
  /// bad file has none. With several labels it is [N, 2 classes]: the weight of having each label, and then
  /// that of lacking it.
  Tensor targets;
  Tensor present;  ///< f32 [N]: 0 for a bad file, whose image is zeros, and else 1.
  int64_t bad_files = 0;
};

/// The [H, W, C] of up to `count` pictures from all over a split. Bad files are passed over; if all that it
/// tries are bad, it throws.
std::vector<Shape> sample_picture_shapes(const Split& split, int64_t count);

/// The most memory that one of a sample of the split's pictures takes to decode, of those within `most`.
int64_t sample_decoding_bytes(Split split, const std::vector<ImageTransform>& transforms, int64_t most);

/// The [H, W, C] after the transforms. Where they leave it to each picture, it is the first one's.
Shape loaded_shape(const std::vector<ImageTransform>& transforms, const Split& split,
                   const Shape& source_image);

/// Makes batches on the pool that also computes. The example at a position depends on the seed,
/// the epoch and the position alone, so the loader has no state worth saving.
class Loader {
 public:
  struct Options {
    std::vector<ImageTransform> transforms;
    bool shuffle = false;
    uint64_t seed = 0;
    int64_t target_width = 0;  ///< With 0, the batches have no targets.
    /// Class-balanced sampling with replacement: draws a class uniformly, then one of its examples.
    bool balanced = false;
    /// By label. By default all are 1.
    std::vector<float> class_weights;
    Mixing mixing;
    /// Told of each bad file by its index, in order, on the caller's thread. Without it, `load` throws.
    std::function<void(int64_t index, const Error& fault)> on_bad_file;
    /// Where decoded pictures are kept, as far as it allows. Loaders may share one. It changes no batch.
    PictureCache* cache = nullptr;
    /// The distance in examples from this batch to the one to prefetch. 0 if batches are contiguous.
    int64_t stride = 0;
    /// [H, W, C] after the transforms. By default they decide it, or else the first picture does.
    std::optional<Shape> shape;
  };

  Loader(Split split, const Shape& source_image, Options options, ThreadPool& pool);

  int64_t size() const { return split_.size(); }
  const Split& split() const { return split_; }
  const Options& options() const { return options_; }
  /// The [H, W, C] after the transforms.
  const Shape& image() const { return image_; }
  /// `count` examples from position `first` on. The next call writes over them. Where the split has its
  /// digests, a file that has changed or gone is not skipped as bad: load waits, and then throws
  /// FilesUnavailable that names it.
  const Batch& load(int64_t epoch, int64_t first, int64_t count);
  /// Frees the memory of the batch and of decoded pictures, until the next `load`.
  void release();

 private:
  struct alignas(kCacheLine) Scratch {
    Canvas canvas;
  };

  void make_scratch();
  void begin_epoch(int64_t epoch);
  int64_t index_at(int64_t position) const { return order_.empty() ? position : order_[position]; }
  /// The transformed example, or null with the fault of a bad file.
  const Image* render(int64_t position, Canvas& canvas, std::exception_ptr& fault) const;
  void fill(int64_t slot, int64_t position, Canvas& canvas);
  void retry_faults(int64_t first);
  FilesUnavailable outage(std::set<int64_t> lost) const;

  Split split_;
  Options options_;
  Shape image_;
  ThreadPool& pool_;
  std::vector<Scratch> scratch_;
  int64_t epoch_ = -1;
  uint64_t augmentation_key_ = 0;
  uint64_t mixing_key_ = 0;
  uint64_t alternation_key_ = 0;  // The same in all epochs.
  std::vector<int64_t> order_;
  Batch batch_;
  struct Faults {
    std::exception_ptr own, of_partner;
  };
  std::vector<Faults> errors_;  // By slot.
};

}  // namespace gradus
