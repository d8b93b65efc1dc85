#include "data/loader.h"

#include <algorithm>
#include <map>
#include <thread>

#include "base/error.h"
#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "data/labels.h"

namespace gradus {
namespace {

/// The largest height and width that the image has at any point in the transforms.
Shape largest_shape(const std::vector<ImageTransform>& transforms, Shape image) {
  Shape largest = image;
  for (const ImageTransform& transform : transforms) {
    image = transform.shape(image);
    largest = {std::max(largest[0], image[0]), std::max(largest[1], image[1]), image[2]};
  }
  return largest;
}

std::vector<int64_t> draw_balanced(const std::vector<int32_t>& labels, Random random) {
  std::map<int32_t, std::vector<int64_t>> by_label;
  for (int64_t i = 0; i < std::ssize(labels); ++i) by_label[labels[i]].push_back(i);
  std::vector<std::span<const int64_t>> classes;
  for (const auto& [label, members] : by_label) classes.emplace_back(members);
  std::vector<int64_t> order(labels.size());
  for (int64_t& index : order) {
    const std::span<const int64_t> members = classes[random.below(std::ssize(classes))];
    index = members[random.below(std::ssize(members))];
  }
  return order;
}

}  // namespace

Batch::Batch(int64_t count, const Shape& image, int64_t target_width)
    : images({f32, {count, image[0], image[1], image[2]}}),
      keys({i32, {count, 2}}),
      targets({f32, {count, std::max<int64_t>(target_width, 1)}}),
      present({f32, {count}}) {}

std::vector<Shape> sample_picture_shapes(const Split& split, int64_t count) {
  const int64_t tries = std::min(split.size(), std::max<int64_t>(count, 16));
  std::vector<Shape> shapes;
  Canvas canvas;
  for (int64_t i = 0; i < tries && std::ssize(shapes) < count; ++i) {
    try {
      canvas.open(split, i * split.size() / tries);
      shapes.push_back({canvas.height(), canvas.width(), split.is_grey ? 1 : 3});
    } catch (const Error&) {
      if (shapes.empty() && i == tries - 1) throw;
    }
  }
  return shapes;
}

int64_t sample_decoding_bytes(Split split, const std::vector<ImageTransform>& transforms, int64_t most) {
  const int64_t tries = split.read ? std::min<int64_t>(split.size(), 16) : 0;
  int64_t largest = 0;
  Canvas canvas;
  for (int64_t i = 0; i < tries; ++i) {
    const int64_t index = i * split.size() / tries;
    // With room for the file alone, the canvas stops just before it decodes, and says what it needs.
    split.budget = std::make_shared<DecodeBudget>(std::min(most, split.identify(index).bytes));
    try {
      Random random(i);
      canvas.open(split, index);
      for (const ImageTransform& transform : transforms) transform.apply(canvas, random);
      canvas.image();
    } catch (const PictureTooLarge& picture) {
      if (picture.needed_bytes <= most) largest = std::max(largest, picture.needed_bytes);
    } catch (const Error&) {  // The loader will report it.
      continue;
    }
  }
  return largest;
}

Shape loaded_shape(const std::vector<ImageTransform>& transforms, const Split& split,
                   const Shape& source_image) {
  Shape image = transformed_shape(transforms, source_image);
  if (image[0] > 0) return image;
  return split.size() == 0 ? Shape{1, 1, image[2]}
                           : transformed_shape(transforms, sample_picture_shapes(split, 1)[0]);
}

Loader::Loader(Split split, const Shape& source_image, Options options, ThreadPool& pool)
    : split_(std::move(split)),
      options_(std::move(options)),
      image_(options_.shape ? *options_.shape : loaded_shape(options_.transforms, split_, source_image)),
      pool_(pool),
      batch_(1, image_, options_.target_width) {
  make_scratch();
  // Allocates up front, so that no later step allocates.
  for (Scratch& scratch : scratch_) scratch.canvas.reserve(largest_shape(options_.transforms, source_image));
}

void Loader::release() {
  batch_ = Batch(1, image_, options_.target_width);
  if (split_.read) make_scratch();
}

const Batch& Loader::load(int64_t epoch, int64_t first, int64_t count) {
  if (epoch_ != epoch) begin_epoch(epoch);
  if (batch_.size() != count) batch_ = Batch(count, image_, options_.target_width);
  errors_.assign(count, {});
  pool_.for_each(count, [&](int64_t slot, int thread) {
    // The disk can then fetch the next batch while this one is computed.
    if (const int64_t next = first + std::max(count, options_.stride) + slot;
        split_.read_ahead && next < size())
      split_.read_ahead(index_at(next));
    fill(slot, first + slot, scratch_[thread].canvas);
  });

  if (!split_.digests.empty()) retry_faults(first);
  batch_.bad_files = 0;
  for (int64_t slot = 0; slot < count; ++slot) {
    try {
      if (errors_[slot].own) std::rethrow_exception(errors_[slot].own);
    } catch (const Error& fault) {
      if (!options_.on_bad_file) throw;
      options_.on_bad_file(index_at(first + slot), fault);
      ++batch_.bad_files;
    }
  }
  return batch_;
}

// Retries failed examples. A file is bad only if it fails again with its digest unchanged; a missing or
// changed one is waited for.
void Loader::retry_faults(int64_t first) {
  constexpr double kLongestPause = 4;
  for (double pause = 0.5;; pause *= 2) {
    std::set<int64_t> lost;
    const auto note_lost = [&](int64_t slot) {
      const int64_t position = first + slot;
      for (const auto& [fault, index] :
           {std::pair(errors_[slot].own, index_at(position)),
            std::pair(errors_[slot].of_partner, index_at(options_.mixing.partner_of(position, size())))}) {
        if (fault && split_.digests[index] != 0 && split_.digest(index) != split_.digests[index])
          lost.insert(index);
      }
    };
    for (int64_t slot = 0; slot < batch_.size(); ++slot) {
      if (!errors_[slot].own && !errors_[slot].of_partner) continue;
      // Checked before the retry too, since a file may reappear between the retry and the second check.
      note_lost(slot);
      errors_[slot] = {};
      fill(slot, first + slot, scratch_[0].canvas);
      note_lost(slot);
    }
    if (lost.empty()) return;
    if (pause > kLongestPause || stop_requested()) throw outage(std::move(lost));
    if (pause == 1)
      print_warning(split_.name_of(*lost.begin()) + " has gone or changed; waiting for it", "put it back");
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
  }
}

FilesUnavailable Loader::outage(std::set<int64_t> lost) const {
  for (int64_t i = 0; split_.stamp && i < size(); ++i) {
    if (split_.digests[i] != 0 && split_.stamp(i).key == 0) lost.insert(i);
  }
  std::vector<std::string> names;
  for (const int64_t index : lost) names.push_back(split_.name_of(index));
  return FilesUnavailable{printable(fmt::format("{} that could be read at the start {} gone or changed: {}",
                                                counted(std::ssize(names), "picture"),
                                                names.size() == 1 ? "has" : "have", some_of(names)))};
}

void Loader::make_scratch() {
  scratch_.clear();
  for (int thread = 0; thread < pool_.size(); ++thread) scratch_.push_back({Canvas(options_.cache)});
}

void Loader::begin_epoch(int64_t epoch) {
  const auto key = [&](std::string_view purpose) {
    return threefry(derive_key(options_.seed, purpose), epoch);
  };
  epoch_ = epoch;
  augmentation_key_ = key("augmentation");
  mixing_key_ = key("mixing");
  alternation_key_ = derive_key(options_.seed, "alternation");
  if (options_.balanced) {
    order_ = draw_balanced(strata_of(split_), Random(key("shuffle")));
  } else if (options_.shuffle) {
    order_ = Random(key("shuffle")).permutation(size());
  }
}

const Image* Loader::render(int64_t position, Canvas& canvas, std::exception_ptr& fault) const {
  const int64_t index = index_at(position);
  const Image* image = nullptr;
  try {
    canvas.open(split_, index);
    canvas.alternation = (threefry(alternation_key_, index) + epoch_) % 2 == 1;
    // An example that is drawn twice in an epoch is augmented in two ways.
    Random random(threefry(augmentation_key_, options_.balanced ? position : index));
    for (const ImageTransform& transform : options_.transforms) transform.apply(canvas, random);
    image = &canvas.image();
  } catch (const Error&) {
    fault = std::current_exception();
    return nullptr;
  }
  if (image->height != image_[0] || image->width != image_[1]) {
    throw error(split_.place(index), "is {} x {} after the transforms, but another picture is {} x {}",
                image->height, image->width, image_[0], image_[1])
        .fix("end the transforms at one size, as with {center_crop: N} or {resize: [height, width]}");
  }
  return image;
}

void Loader::fill(int64_t slot, int64_t position, Canvas& canvas) {
  const int64_t count = element_count(image_);
  const std::span<float> pixels = batch_.images.values().subspan(slot * count, count);
  const CanvasCloser closer(canvas);
  const Image* image = render(position, canvas, errors_[slot].own);
  if (image == nullptr) {
    std::ranges::fill(pixels, 0.0F);
  } else {
    std::ranges::copy(image->pixels, pixels.begin());
  }

  const int64_t partner = options_.mixing.partner_of(position, size());
  float share = 0;
  if (image != nullptr && partner != position) {
    // A bad partner is reported at its own position.
    if (const Image* other = render(partner, canvas, errors_[slot].of_partner))
      share = options_.mixing.mix(pixels, *other, Random(threefry(mixing_key_, position)));
  }
  batch_.present.values()[slot] = image == nullptr ? 0 : 1;
  const std::span<float> targets =
      batch_.targets.values().subspan(slot * options_.target_width, options_.target_width);
  std::ranges::fill(targets, 0.0F);
  if (image != nullptr && !targets.empty()) {
    add_target(split_, index_at(position), options_.class_weights, 1 - share, targets);
    add_target(split_, index_at(partner), options_.class_weights, share, targets);
  }
  batch_.keys.values<int32_t>()[2 * slot] = static_cast<int32_t>(epoch_);
  batch_.keys.values<int32_t>()[2 * slot + 1] = static_cast<int32_t>(index_at(position));
}

}  // namespace gradus
