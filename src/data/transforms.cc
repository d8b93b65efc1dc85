#include "data/transforms.h"

#include <cmath>

#include "base/table.h"
#include "base/text.h"
#include "data/color_ops.h"
#include "data/crop_regions.h"
#include "data/image_ops.h"
#include "data/size_transforms.h"
#include "data/transform_argument.h"
#include "data/trivial_augment.h"

namespace gradus {
namespace {

using Argument = TransformArgument;

template <void (*kChange)(Image&)>
ImageTransform make_by_chance(const Argument& argument) {
  const auto [probability] = argument.fields({{"probability", 0.5}});
  return {std::identity(), [chance = probability.probability()](Canvas& canvas, Random& random) {
            if (random.uniform() < chance) kChange(canvas.image());
          }};
}

ImageTransform make_alternating_flip(const Argument& argument) {
  if (!argument.value.is_null()) throw argument.wrong("nothing");
  return {std::identity(), [](Canvas& canvas, Random&) {
            if (canvas.alternation) mirror(canvas.image());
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
  return {std::identity(),
          [vertical = along(0), horizontal = along(1),
           padding = static_cast<Border>(padding.choice({kBorderNames.begin(), kBorderNames.end()}))](
              Canvas& canvas, Random& random) {
            const auto draw = [&](double share, int64_t side) {
              const auto most = static_cast<int64_t>(share * static_cast<double>(side));
              return random.below(2 * most + 1) - most;
            };
            const int64_t down = draw(vertical, canvas.height());
            const int64_t right = draw(horizontal, canvas.width());
            shift(canvas.image(), down, right, padding, canvas.spare());
          }};
}

ImageTransform make_cutout(const Argument& argument) {
  return {std::identity(), [size = argument.size()](Canvas& canvas, Random& random) {
            const ImageSize inside{std::min(size.height, canvas.height()),
                                   std::min(size.width, canvas.width())};
            const Region hole = anywhere(size_of(canvas), inside, random);
            erase(canvas.image(), hole);
          }};
}

ImageTransform make_erasing(const Argument& argument) {
  const auto [probability, scale, ratio] =
      argument.fields({{"probability", 0.5}, {"scale", {0.02, 0.33}}, {"ratio", {0.3, 3.3}}});
  return {std::identity(), [chance = probability.probability(), scale = scale.range(kAreaShares),
                            ratio = ratio.range(kAspectRatios)](Canvas& canvas, Random& random) {
            if (random.uniform() >= chance) return;
            if (const auto hole = random_part(size_of(canvas), scale, ratio, random))
              erase(canvas.image(), *hole);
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

auto jitter_fields(const Argument& argument) {
  if (!argument.value.is_object())
    throw argument.wrong("some of {brightness: X, contrast: X, saturation: X, hue: X}");
  return argument.fields({{"brightness", 0},
                          {"contrast", 0},
                          {"saturation", 0},
                          {"hue", 0},
                          {"probability", 1},
                          {"like", "torchvision"},
                          {"clip", nullptr}});
}

ImageTransform make_color_jitter(const Argument& argument) {
  const auto [brightness, contrast, saturation, hue, probability, like, clip] = jitter_fields(argument);
  struct Step {
    void (*adjust)(Image& image, double amount) = nullptr;
    DrawRange amount;
    double neutral = 1;
  };
  constexpr DrawRange kFactors{0, 100};
  constexpr DrawRange kValues{-1e9, 1e9};
  const bool tensorflow = like.is_tensorflow();
  const std::array<Step, 4> steps{
      {tensorflow ? Step{add_brightness, brightness.range(kValues, 0), 0}
                  : Step{adjust_brightness, brightness.range(kFactors, 1)},
       {tensorflow ? scale_contrast : adjust_contrast, contrast.range(kFactors, 1)},
       {tensorflow ? scale_saturation : adjust_saturation, saturation.range(kFactors, 1)},
       {shift_hue, hue.range({-0.5, 0.5}, 0), 0}}};
  const auto limits = clip.value.is_null() ? std::nullopt : std::optional(clip.range(kValues));
  return {for_grey_or_rgb(argument), [=, chance = probability.probability()](Canvas& canvas, Random& random) {
            if (random.uniform() >= chance) return;
            std::array order = steps;
            for (int64_t i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[random.below(i + 1)]);
            for (const Step& step : order) {
              if (const double amount = step.amount.draw(random); amount != step.neutral)
                step.adjust(canvas.image(), amount);
              if (limits) clip_values(canvas.image(), limits->low, limits->high);
            }
          }};
}

ImageTransform make_grayscale(const Argument& argument) {
  return {for_grey_or_rgb(argument), make_by_chance<to_grey>(argument).apply};
}

ImageTransform make_trivial_augment(const Argument& argument) {
  if (!argument.value.is_null()) throw argument.wrong("nothing");
  return {for_grey_or_rgb(argument),
          [](Canvas& canvas, Random& random) { trivial_augment(canvas.image(), random, canvas.spare()); }};
}

ImageTransform make_normalize(const Argument& argument) {
  const auto numbers = [&](const char* key, double least) {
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
  const std::vector<float> mean = numbers("mean", -1e9);
  const std::vector<float> deviation = numbers("std", 1e-9);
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

bool never(const Argument& /*argument*/) { return false; }
bool always(const Argument& /*argument*/) { return true; }
bool jitter_clips(const Argument& argument) {
  const auto [brightness, contrast, saturation, hue, probability, like, clip] = jitter_fields(argument);
  return !like.is_tensorflow();
}

struct NamedTransform {
  std::string_view name;
  ImageTransform (*make)(const Argument& argument);
  Json (*in_evaluation)(const Argument& argument);  // The transforms that stand in for it.
  bool (*clips)(const Argument& argument) = never;  // To the range from 0 to 1.
};

constexpr auto kTransforms = std::to_array<NamedTransform>({
    {"pad", make_pad, unchanged},
    {"random_crop", make_random_crop, centered},
    {"center_crop", make_center_crop, unchanged},
    {"resize", make_resize, unchanged},
    {"random_resized_crop", make_random_resized_crop, resized_and_centered},
    {"center_resized_crop", make_center_resized_crop, unchanged},
    {"flip", make_by_chance<mirror>, left_out},
    {"alternating_flip", make_alternating_flip, left_out},
    {"vertical_flip", make_by_chance<turn_upside_down>, left_out},
    {"quarter_turns", make_quarter_turns, left_out},
    {"rotate", make_rotate, left_out},
    {"translate", make_translate, left_out},
    {"color_jitter", make_color_jitter, left_out, jitter_clips},
    {"grayscale", make_grayscale, left_out},
    {"trivial_augment", make_trivial_augment, left_out, always},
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
          .fix(did_you_mean(argument.name, names_of(kTransforms)) + "There are " +
               join(names_of(kTransforms)));
    }
    if (is_normalized && known->clips(argument))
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
