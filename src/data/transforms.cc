#include "data/transforms.h"

#include <cmath>

#include "base/table.h"
#include "base/text.h"
#include "data/color_ops.h"
#include "data/image_ops.h"
#include "data/transform_argument.h"
#include "data/trivial_augment.h"

namespace gradus {
namespace {

using Argument = TransformArgument;

constexpr DrawRange kAreas{0, 1};
constexpr DrawRange kRatios{0.001, 1000};

double real(int64_t whole) { return static_cast<double>(whole); }
bool varies(const Shape& image) { return image[0] == 0; }

Filter filter_of(const Argument& argument) {
  return static_cast<Filter>(argument.choice({"bilinear", "bicubic"}));
}

/// A part of this size at a random place. Along a side that is too short, it is the image that lies at
/// random.
Region anywhere(const Canvas& canvas, int64_t height, int64_t width, Random& random) {
  const auto start = [&](int64_t slack) {
    return std::min<int64_t>(slack, 0) + random.below(std::abs(slack) + 1);
  };
  return {start(canvas.height() - height), start(canvas.width() - width), height, width};
}

/// A part with a share of the area, and a ratio of width to height whose logarithm is uniform; or nothing, if
/// ten draws do not fit.
std::optional<Region> random_part(const Canvas& canvas, DrawRange share, DrawRange ratio, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = share.draw(random) * real(canvas.height() * canvas.width());
    const double aspect = std::exp(random.uniform(std::log(ratio.low), std::log(ratio.high)));
    const int64_t height = std::lrint(std::sqrt(area / aspect));
    const int64_t width = std::lrint(std::sqrt(area * aspect));
    if (height > 0 && height <= canvas.height() && width > 0 && width <= canvas.width())
      return anywhere(canvas, height, width, random);
  }
  return std::nullopt;
}

/// The largest part in the middle whose ratio is allowed.
Region central_part(const Canvas& canvas, DrawRange ratio) {
  const auto at_most = [](int64_t side, double limit) {
    return std::clamp<int64_t>(std::lrint(limit), 1, side);
  };
  const int64_t height = at_most(canvas.height(), real(canvas.width()) / ratio.low);
  const int64_t width = at_most(canvas.width(), real(canvas.height()) * ratio.high);
  return {(canvas.height() - height) / 2, (canvas.width() - width) / 2, height, width};
}

ImageTransform make_pad(const Argument& argument) {
  const auto [rows, columns] = argument.size(0);
  return {[=](const Shape& image) {
            return varies(image) ? image : Shape{image[0] + 2 * rows, image[1] + 2 * columns, image[2]};
          },
          [=](Canvas& canvas, Random&) {
            canvas.crop({-rows, -columns, canvas.height() + 2 * rows, canvas.width() + 2 * columns});
          }};
}

template <bool kRandom>
ImageTransform make_crop(const Argument& argument) {
  const auto [height, width] = argument.size();
  const auto shape = [=](const Shape& image) {
    if (!varies(image) && (height > image[0] || width > image[1])) {
      throw error(argument.place, "{} takes {} x {} from images of {} x {}", argument.name, height, width,
                  image[0], image[1])
          .fix("crop less, or pad or resize first");
    }
    return Shape{height, width, image[2]};
  };
  return {
      shape, [=](Canvas& canvas, Random& random) {
        // Rounded as torchvision does: half the slack to even, and half the padding down.
        const auto start = [](int64_t slack) { return slack < 0 ? slack / 2 : std::lrint(real(slack) / 2); };
        canvas.crop(
            kRandom ? anywhere(canvas, height, width, random)
                    : Region{start(canvas.height() - height), start(canvas.width() - width), height, width});
      }};
}

ImageTransform make_resize(const Argument& argument) {
  const auto [size, filter] = argument.fields({{"size", nullptr}, {"filter", "bilinear"}});
  const bool is_exact = size.value.is_array();
  const auto target = [=, given = size.size()](int64_t height, int64_t width) {
    const int64_t shorter = std::min(height, width);
    return is_exact || shorter == 0
               ? given
               : ImageSize{given.height * height / shorter, given.width * width / shorter};
  };
  return {[=](const Shape& image) {
            const auto [height, width] = target(image[0], image[1]);
            return varies(image) && !is_exact ? image : Shape{height, width, image[2]};
          },
          [=, filter = filter_of(filter)](Canvas& canvas, Random&) {
            const auto [height, width] = target(canvas.height(), canvas.width());
            canvas.resize(height, width, filter);
          }};
}

auto resized_crop_fields(const Argument& argument) {
  return argument.fields(
      {{"size", nullptr}, {"scale", {0.08, 1}}, {"ratio", {3.0 / 4, 4.0 / 3}}, {"filter", "bilinear"}});
}

ImageTransform make_resized_crop(const Argument& argument) {
  const auto [size, scale, ratio, filter] = resized_crop_fields(argument);
  const auto [height, width] = size.size();
  return {[=](const Shape& image) { return Shape{height, width, image[2]}; },
          [=, scale = scale.range(kAreas), ratio = ratio.range(kRatios), filter = filter_of(filter)](
              Canvas& canvas, Random& random) {
            canvas.crop(random_part(canvas, scale, ratio, random).value_or(central_part(canvas, ratio)));
            canvas.resize(height, width, filter);
          }};
}

template <void (*kFlip)(Image&)>
ImageTransform make_flip(const Argument& argument) {
  const auto [probability] = argument.fields({{"probability", 0.5}});
  return {std::identity(), [chance = probability.probability()](Canvas& canvas, Random& random) {
            if (random.uniform() < chance) kFlip(canvas.image());
          }};
}

ImageTransform make_rotate(const Argument& argument) {
  const auto [degrees, filter, probability] =
      argument.fields({{"degrees", nullptr}, {"filter", "bilinear"}, {"probability", 1}});
  return {std::identity(), [degrees = degrees.range({-360, 360}, 0), chance = probability.probability(),
                            sampling = static_cast<Sampling>(filter.choice({"nearest", "bilinear"}))](
                               Canvas& canvas, Random& random) {
            if (random.uniform() < chance)
              rotate(canvas.image(), degrees.draw(random), sampling, canvas.spare());
          }};
}

ImageTransform make_translate(const Argument& argument) {
  const auto [fraction, padding] = argument.fields({{"fraction", nullptr}, {"padding", "zeros"}});
  const auto along = [&fraction = fraction](int axis) {
    const bool is_pair = fraction.value.is_array() && fraction.value.size() == 2;
    return Argument{fraction.place, fraction.name, is_pair ? fraction.value[axis] : fraction.value}.number(0,
                                                                                                           1);
  };
  return {std::identity(), [vertical = along(0), horizontal = along(1),
                            padding = static_cast<Border>(padding.choice({"zeros", "reflect", "symmetric"}))](
                               Canvas& canvas, Random& random) {
            const auto draw = [&](double share, int64_t side) {
              const auto most = static_cast<int64_t>(share * real(side));
              return random.below(2 * most + 1) - most;
            };
            const int64_t down = draw(vertical, canvas.height());
            const int64_t right = draw(horizontal, canvas.width());
            shift(canvas.image(), down, right, padding, canvas.spare());
          }};
}

ImageTransform make_cutout(const Argument& argument) {
  return {std::identity(), [size = argument.size()](Canvas& canvas, Random& random) {
            const Region hole = anywhere(canvas, std::min(size.height, canvas.height()),
                                         std::min(size.width, canvas.width()), random);
            erase(canvas.image(), hole);
          }};
}

ImageTransform make_erasing(const Argument& argument) {
  const auto [probability, scale, ratio] =
      argument.fields({{"probability", 0.5}, {"scale", {0.02, 0.33}}, {"ratio", {0.3, 3.3}}});
  return {std::identity(), [chance = probability.probability(), scale = scale.range(kAreas),
                            ratio = ratio.range(kRatios)](Canvas& canvas, Random& random) {
            if (random.uniform() >= chance) return;
            if (const auto hole = random_part(canvas, scale, ratio, random)) erase(canvas.image(), *hole);
          }};
}

auto for_grey_or_rgb(const Argument& argument) {
  return [=](const Shape& image) {
    if (image[2] == 1 || image[2] == 3) return image;
    throw error(argument.place, "{} needs grey or RGB images, but these have {} channels", argument.name,
                image[2])
        .fix("leave it out");
  };
}

ImageTransform make_color_jitter(const Argument& argument) {
  if (!argument.value.is_object())
    throw argument.wrong("some of {brightness: X, contrast: X, saturation: X, hue: X}");
  const auto [brightness, contrast, saturation, hue, probability] = argument.fields(
      {{"brightness", 0}, {"contrast", 0}, {"saturation", 0}, {"hue", 0}, {"probability", 1}});
  struct Step {
    void (*adjust)(Image& image, double amount) = nullptr;
    DrawRange amount;
    double neutral = 1;
  };
  constexpr DrawRange kFactors{0, 100};
  const std::array<Step, 4> steps{{{adjust_brightness, brightness.range(kFactors, 1)},
                                   {adjust_contrast, contrast.range(kFactors, 1)},
                                   {adjust_saturation, saturation.range(kFactors, 1)},
                                   {shift_hue, hue.range({-0.5, 0.5}, 0), 0}}};
  return {for_grey_or_rgb(argument), [=, chance = probability.probability()](Canvas& canvas, Random& random) {
            if (random.uniform() >= chance) return;
            std::array order = steps;
            for (int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[random.below(i + 1)]);
            for (const Step& step : order) {
              if (const double amount = step.amount.draw(random); amount != step.neutral)
                step.adjust(canvas.image(), amount);
            }
          }};
}

ImageTransform make_trivial_augment(const Argument& argument) {
  if (!argument.value.is_null()) throw argument.wrong("nothing");
  return {for_grey_or_rgb(argument),
          [](Canvas& canvas, Random& random) { trivial_augment(canvas.image(), random, canvas.spare()); }};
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
  return {shape,
          [normalize = Normalizer(mean, deviation)](Canvas& canvas, Random&) { normalize(canvas.image()); }};
}

Json unchanged(const Argument& argument) { return Json::array({{{argument.name, argument.value}}}); }
Json left_out(const Argument& /*argument*/) { return Json::array(); }
Json centered(const Argument& argument) { return Json::array({{{"center_crop", argument.value}}}); }

/// ImageNet's custom: the middle 224 pixels of 256.
Json resized_and_centered(const Argument& argument) {
  const auto [size, scale, ratio, filter] = resized_crop_fields(argument);
  const auto [height, width] = size.size();
  const Json larger = height == width ? Json(height * 8 / 7) : Json{height * 8 / 7, width * 8 / 7};
  return Json::array(
      {{{"resize", {{"size", larger}, {"filter", filter.value}}}}, {{"center_crop", size.value}}});
}

struct NamedTransform {
  std::string_view name;
  ImageTransform (*make)(const Argument& argument);
  Json (*in_evaluation)(const Argument& argument);  // The transforms that stand in for it.
  bool clips = false;                               // To the range from 0 to 1.
};

constexpr auto kTransforms = std::to_array<NamedTransform>({
    {"pad", make_pad, unchanged},
    {"random_crop", make_crop<true>, centered},
    {"center_crop", make_crop<false>, unchanged},
    {"resize", make_resize, unchanged},
    {"random_resized_crop", make_resized_crop, resized_and_centered},
    {"flip", make_flip<mirror>, left_out},
    {"vertical_flip", make_flip<turn_upside_down>, left_out},
    {"rotate", make_rotate, left_out},
    {"translate", make_translate, left_out},
    {"color_jitter", make_color_jitter, left_out, true},
    {"trivial_augment", make_trivial_augment, left_out, true},
    {"cutout", make_cutout, left_out},
    {"random_erasing", make_erasing, left_out},
    {"normalize", make_normalize, unchanged},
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
  bool is_normalized = false;
  for (const Json& item : list) {
    const Argument argument = split_item(item, place);
    const NamedTransform* known = find_named(kTransforms, argument.name);
    if (known == nullptr) {
      throw error(place, "there is no transform \"{}\"", argument.name)
          .fix(fmt::format("did you mean {}? There are {}", nearest(argument.name, names_of(kTransforms)),
                           join(names_of(kTransforms))));
    }
    if (known->clips && is_normalized)
      throw error(place, "{} needs pixels from 0 to 1", argument.name).fix("put it before normalize");
    is_normalized |= known->make == make_normalize;
    transforms.push_back(known->make(argument));
  }
  return transforms;
}

Json without_randomness(const Json& list) {
  Json steady = Json::array();
  for (const Json& item : list) {
    const Argument argument = split_item(item, "");
    for (const Json& stand_in : find_named(kTransforms, argument.name)->in_evaluation(argument))
      steady.push_back(stand_in);
  }
  return steady;
}

Shape transformed_shape(const std::vector<ImageTransform>& transforms, Shape image) {
  for (const ImageTransform& transform : transforms) image = transform.shape(image);
  return image;
}

}  // namespace gradus
