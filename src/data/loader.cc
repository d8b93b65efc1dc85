#include "data/loader.h"

#include <algorithm>

namespace gradus {

Batch::Batch(int64_t count, const Shape& image)
    : images({f32, {count, image[0], image[1], image[2]}}), labels({i32, {count}}), keys({i32, {count, 2}}) {}

Loader::Loader(Split split, const Shape& source_image, Options options, ThreadPool& pool)
    : split_(std::move(split)),
      options_(std::move(options)),
      image_(transformed_shape(options_.transforms, source_image)),
      pool_(pool),
      scratch_(pool.size()),
      batch_(1, image_) {}

const Batch& Loader::load(int64_t epoch, int64_t first, int64_t count) {
  const auto epoch_key = [&](std::string_view purpose) {
    return threefry(derive_key(options_.seed, purpose), epoch);
  };
  if (options_.shuffle && ordered_epoch_ != epoch) order_ = Random(epoch_key("shuffle")).permutation(size());
  ordered_epoch_ = epoch;
  if (batch_.size() != count) batch_ = Batch(count, image_);

  const uint64_t augmentation = epoch_key("augmentation");
  pool_.for_each(count, [&](int64_t slot, int thread) {
    const int64_t index = options_.shuffle ? order_[first + slot] : first + slot;
    auto& [image, spare] = scratch_[thread];
    split_.load(index, image);
    Random random(threefry(augmentation, index));
    for (const ImageTransform& transform : options_.transforms) transform.apply(image, spare, random);
    std::ranges::copy(image.pixels, batch_.images.values().begin() + slot * std::ssize(image.pixels));
    batch_.labels.values<int32_t>()[slot] = split_.labels[index];
    batch_.keys.values<int32_t>()[2 * slot] = static_cast<int32_t>(epoch);
    batch_.keys.values<int32_t>()[2 * slot + 1] = static_cast<int32_t>(index);
  });
  return batch_;
}

}  // namespace gradus
