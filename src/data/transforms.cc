#include "data/transforms.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "data/image_ops.h"
#include "gradus/ops.h"

namespace gradus {
namespace {

constexpr int64_t kLongestSide = 16384;

/// What stands after a transform's name, and where.
struct Argument {
  Error wrong(std::string_view expected) const {
    return error(place, "{} is given {}", name, value.dump()).fix(fmt::format("give it {}", expected));
  }

  /// N, or [height, width].
  Size2d size(int64_t least) const {
    const auto side = [&](const Json& number) {
      if (!number.is_number_integer() || number < least || number > kLongestSide) {
        throw wrong(
            fmt::format("a whole number from {} to {}, or two as [height, width]", least, kLongestSide));
      }
      return number.get<int64_t>();
    };
    return value.is_array() && value.size() == 2 ? Size2d(side(value[0]), side(value[1])) : side(value);
  }

  std::string place;
  std::string name;
  Json value;
};

ImageTransform make_pad(const Argument& argument) {
  const Size2d by = argument.size(0);
  return {
      [=](const Shape& image) { return Shape{image[0] + 2 * by.height, image[1] + 2 * by.width, image[2]}; },
      [=](Image& image, Image& spare, Random&) {
        take_window(image, -by.height, -by.width, image.height + 2 * by.height, image.width + 2 * by.width,
                    spare);
      }};
}

template <bool kRandom>
ImageTransform make_crop(const Argument& argument) {
  const Size2d size = argument.size(1);
  const auto shape = [=](const Shape& image) {
    if (size.height > image[0] || size.width > image[1]) {
      throw error(argument.place, "{} takes {} x {} from images of {} x {}", argument.name, size.height,
                  size.width, image[0], image[1])
          .fix("crop less, or pad or resize first");
    }
    return Shape{size.height, size.width, image[2]};
  };
  return {shape, [=](Image& image, Image& spare, Random& random) {
            // Half the slack is rounded to even, as torchvision does.
            const auto start = [&](int64_t slack) {
              return kRandom ? random.below(slack + 1) : std::lrint(static_cast<double>(slack) / 2);
            };
            const int64_t top = start(image.height - size.height);
            take_window(image, top, start(image.width - size.width), size.height, size.width, spare);
          }};
}

ImageTransform make_resize(const Argument& argument) {
  const auto target = [size = argument.size(1), exact = argument.value.is_array()](int64_t height,
                                                                                   int64_t width) {
    const int64_t shorter = std::min(height, width);
    return exact ? size : Size2d(size.height * height / shorter, size.width * width / shorter);
  };
  return {[=](const Shape& image) {
            const Size2d size = target(image[0], image[1]);
            return Shape{size.height, size.width, image[2]};
          },
          [=](Image& image, Image& spare, Random&) {
            const Size2d size = target(image.height, image.width);
            resize(image, size.height, size.width, spare);
          }};
}

ImageTransform make_flip(const Argument& argument) {
  const Json chance = argument.value.is_null() ? Json(0.5) : argument.value;
  if (!chance.is_number() || chance < 0 || chance > 1)
    throw argument.wrong("a probability from 0 to 1, or nothing for 0.5");
  return {std::identity(), [chance = chance.get<double>()](Image& image, Image&, Random& random) {
            if (random.uniform() < chance) mirror(image);
          }};
}

ImageTransform make_normalize(const Argument& argument) {
  const auto figures = [&](const char* key, double least) {
    const Json given =
        argument.value.is_object() && argument.value.size() == 2 ? argument.value.value(key, Json()) : Json();
    const Json list = given.is_array() && !given.empty() ? given : Json::array({given});
    for (const Json& number : list) {
      if (!number.is_number() || number < least || number > 1e9) {
        throw argument.wrong("{mean: [...], std: [...]}, for pixels from 0 to 1, with each std above 0");
      }
    }
    return list.get<std::vector<float>>();
  };
  const std::vector<float> mean = figures("mean", -1e9);
  const std::vector<float> deviation = figures("std", 1e-9);
  const auto shape = [=](const Shape& image) {
    for (const int64_t count : {std::ssize(mean), std::ssize(deviation)}) {
      if (count != 1 && count != image[2])
        throw argument.wrong(fmt::format("one figure for each channel: the images have {}", image[2]));
    }
    return image;
  };
  return {shape, [=](Image& image, Image&, Random&) { normalize(image, mean, deviation); }};
}

struct NamedTransform {
  std::string_view name;
  ImageTransform (*make)(const Argument& argument);
  std::string_view in_evaluation;  // The transform that stands in for it, if any does.
};

constexpr auto kTransforms = std::to_array<NamedTransform>({
    {"pad", make_pad, "pad"},
    {"random_crop", make_crop<true>, "center_crop"},
    {"center_crop", make_crop<false>, "center_crop"},
    {"resize", make_resize, "resize"},
    {"flip", make_flip, ""},
    {"normalize", make_normalize, "normalize"},
});

Argument split_item(const Json& item, const std::string& place) {
  if (item.is_string()) return {place, item.get<std::string>(), nullptr};
  if (item.is_object() && item.size() == 1) return {place, item.begin().key(), item.front()};
  throw error(place, "{} is not one transform", item.dump())
      .fix("write each as a name, or as {name: argument}");
}

}  // namespace

std::vector<ImageTransform> parse_transforms(const Json& list, const std::string& place) {
  std::vector<ImageTransform> transforms;
  for (const Json& item : list) {
    const Argument argument = split_item(item, place);
    const NamedTransform* known = find_named(kTransforms, argument.name);
    if (known == nullptr) {
      throw error(place, "there is no transform \"{}\"", argument.name)
          .fix(fmt::format("did you mean {}? There are {}", nearest(argument.name, names_of(kTransforms)),
                           join(names_of(kTransforms))));
    }
    transforms.push_back(known->make(argument));
  }
  return transforms;
}

Json without_randomness(const Json& list) {
  Json steady = Json::array();
  for (const Json& item : list) {
    const Argument argument = split_item(item, "");
    const std::string_view stand_in = find_named(kTransforms, argument.name)->in_evaluation;
    if (!stand_in.empty()) steady.push_back(Json::object({{stand_in, argument.value}}));
  }
  return steady;
}

Shape transformed_shape(const std::vector<ImageTransform>& transforms, Shape image) {
  for (const ImageTransform& transform : transforms) image = transform.shape(image);
  return image;
}

}  // namespace gradus
