#include "data/sources/arrays.h"

#include <algorithm>
#include <cmath>

#include "base/digest.h"
#include "base/error.h"

namespace gradus {
namespace {

std::span<const float> floats_of(const ImageArray& images) {
  const auto* floats = std::get_if<std::span<const float>>(&images.pixels);
  return floats == nullptr ? std::span<const float>() : *floats;
}

void check(const std::string& origin, const LabelledImages& examples) {
  const auto& [images, labels] = examples;
  const Shape& shape = images.shape;
  check_shape(origin, shape);
  if (shape[3] > 4 && (shape[1] == 1 || shape[1] == 3)) {
    throw error(origin, "the images are {}, with the channels first", to_string(shape))
        .fix("give [count, height, width, channels], as from transpose(0, 2, 3, 1)");
  }
  if (std::ssize(labels) != shape[0])
    throw error(origin, "has {} images and {} labels", shape[0], labels.size())
        .fix("give a label for each image");
  if (const auto stray = std::ranges::find_if(labels, [](int32_t label) { return label < 0; });
      stray != labels.end())
    throw error(origin, "the label at index {} is {}", stray - labels.begin(), *stray)
        .fix("count the classes from 0");
  const std::span<const float> floats = floats_of(images);
  if (const auto stray = std::ranges::find_if(floats, [](float x) { return !std::isfinite(x); });
      stray != floats.end()) {
    throw error(origin, "the image at index {} holds NaN or infinity",
                (stray - floats.begin()) / element_count(images.image()))
        .fix("mend it, or leave it out");
  }
}

std::string_view pixel_bytes(const ImageArray& images) {
  return std::visit([](auto pixels) { return bytes_of(pixels); }, images.pixels);
}

}  // namespace

Split split_of(const std::string& origin, const LabelledImages& examples) {
  check(origin, examples);
  const auto load = [images = examples.images](int64_t index, Image& to) {
    to.resize(images.shape[1], images.shape[2], images.shape[3]);
    const size_t count = to.pixels.size();
    if (const auto* bytes = std::get_if<std::span<const uint8_t>>(&images.pixels)) {
      std::ranges::transform(bytes->subspan(index * count, count), to.pixels.begin(), kFromByte);
    } else {
      std::ranges::copy(floats_of(images).subspan(index * count, count), to.pixels.begin());
    }
  };
  const auto digest = [all = pixel_bytes(examples.images), count = examples.labels.size()](int64_t index) {
    return content_hash(all.substr(index * (all.size() / count), all.size() / count));
  };
  return {.origin = origin, .labels = examples.labels, .load = load, .digest = digest};
}

Dataset dataset_of(const LabelledImages& train, const std::optional<LabelledImages>& validation,
                   const std::vector<std::string>& classes) {
  Dataset data{.name = "arrays",
               .image = train.images.image(),
               .classes = classes,
               .train = split_of("data", train),
               .pixels_digest = sha256(pixel_bytes(train.images))};
  if (!validation) return data;
  if (validation->images.image() != data.image) {
    throw error("validation", "has images of {}, but those for training are {}",
                to_string(validation->images.image()), to_string(data.image))
        .fix("give both one size");
  }
  data.validation = split_of("validation", *validation);
  data.pixels_digest += sha256(pixel_bytes(validation->images));
  return data;
}

}  // namespace gradus
