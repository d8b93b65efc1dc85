#include "data/size_transforms.h"

#include <cmath>

#include "data/crop_regions.h"

namespace gradus {
namespace {

using Argument = TransformArgument;

bool varies(const Shape& image) { return image[0] == 0; }

Filter filter_of(const Argument& name, const Argument& antialias) {
  return {static_cast<Filter::Kernel>(name.choice({kKernelNames.begin(), kKernelNames.end()})),
          antialias.flag()};
}

/// As a size, or as [top, bottom, left, right].
Margins margins_of(const Argument& argument) {
  const Json& value = argument.value;
  if (!value.is_array() || value.size() != 4) {
    const auto [rows, columns] = argument.size(0);
    return {rows, rows, columns, columns};
  }
  const auto [top, bottom] = Argument{argument.place, argument.name, {value[0], value[1]}}.size(0);
  const auto [left, right] = Argument{argument.place, argument.name, {value[2], value[3]}}.size(0);
  return {top, bottom, left, right};
}

/// locate(image, size, random) gives the part.
template <class Locate>
ImageTransform make_crop(const Argument& argument, Locate locate) {
  const ImageSize size = argument.size();
  const auto shape = [=](const Shape& image) {
    if (!varies(image) && (size.height > image[0] || size.width > image[1])) {
      throw error(argument.place, "{} takes {} x {} from images of {} x {}", argument.name, size.height,
                  size.width, image[0], image[1])
          .fix("crop less, or pad or resize first");
    }
    return Shape{size.height, size.width, image[2]};
  };
  return {shape, [=](Canvas& canvas, Random& random) { canvas.crop(locate(size_of(canvas), size, random)); }};
}

/// locate(image, random) gives the part that is resized.
template <class Locate>
ImageTransform make_resized_crop(ImageSize size, Filter filter, Locate locate) {
  return {[=](const Shape& image) { return Shape{size.height, size.width, image[2]}; },
          [=](Canvas& canvas, Random& random) {
            canvas.crop(locate(size_of(canvas), random));
            canvas.resize(size.height, size.width, filter);
          }};
}

auto resized_crop_fields(const Argument& argument) {
  return argument.fields({{"size", nullptr},
                          {"scale", {0.08, 1}},
                          {"ratio", {3.0 / 4, 4.0 / 3}},
                          {"filter", "bilinear"},
                          {"antialias", true},
                          {"like", "torchvision"}});
}

}  // namespace

PadFields::PadFields(const Argument& argument) {
  const auto [size, padding, value] = argument.fields({{"size", nullptr}, {"padding", "zeros"}, {"fill", 0}});
  margins = margins_of(size);
  border = static_cast<Border>(padding.choice({kBorderNames.begin(), kBorderNames.end()}));
  fill = static_cast<float>(value.number(-1e9, 1e9));
  if (border != Border::zeros && fill != 0) throw value.wrong("0, or leave padding at zeros");
}

ImageTransform make_pad(const Argument& argument) {
  const PadFields fields(argument);
  const int64_t rows = fields.margins.top + fields.margins.bottom;
  const int64_t columns = fields.margins.left + fields.margins.right;
  return {[=](const Shape& image) {
            return varies(image) ? image : Shape{image[0] + rows, image[1] + columns, image[2]};
          },
          [=](Canvas& canvas, Random&) {
            canvas.crop({-fields.margins.top, -fields.margins.left, canvas.height() + rows,
                         canvas.width() + columns});
            if (fields.border != Border::zeros || fields.fill != 0)
              fill_margins(canvas.image(), fields.margins, fields.border, fields.fill);
          }};
}

ImageTransform make_random_crop(const Argument& argument) { return make_crop(argument, anywhere); }

ImageTransform make_center_crop(const Argument& argument) {
  return make_crop(argument, [](ImageSize image, ImageSize part, Random&) {
    // Rounded as torchvision does: half the slack to even, and half the padding down.
    const auto start = [](int64_t slack) {
      return slack < 0 ? slack / 2 : std::lrint(static_cast<double>(slack) / 2);
    };
    return Region{start(image.height - part.height), start(image.width - part.width), part.height,
                  part.width};
  });
}

ImageTransform make_resize(const Argument& argument) {
  const auto [size, filter, antialias] =
      argument.fields({{"size", nullptr}, {"filter", "bilinear"}, {"antialias", true}});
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
          [=, filter = filter_of(filter, antialias)](Canvas& canvas, Random&) {
            const auto [height, width] = target(canvas.height(), canvas.width());
            canvas.resize(height, width, filter);
          }};
}

ImageTransform make_random_resized_crop(const Argument& argument) {
  const auto [size, scale, ratio, filter, antialias, like] = resized_crop_fields(argument);
  const ImageSize target = size.size();
  const auto locate = [scale = scale.range(kAreaShares), ratio = ratio.range(kAspectRatios),
                       is_distorted = like.is_tensorflow()](ImageSize image, Random& random) {
    if (is_distorted) return distorted_box(image, scale, ratio, random);
    return random_part(image, scale, ratio, random).value_or(central_part(image, ratio));
  };
  return make_resized_crop(target, filter_of(filter, antialias), locate);
}

ImageTransform make_center_resized_crop(const Argument& argument) {
  const auto [size, fraction, filter, antialias] = argument.fields(
      {{"size", nullptr}, {"fraction", kCentralFraction}, {"filter", "bilinear"}, {"antialias", true}});
  const ImageSize target = size.size();
  const auto locate = [=, fraction = fraction.number(0.01, 1)](ImageSize image, Random&) {
    return central_fraction(image, target, fraction);
  };
  return make_resized_crop(target, filter_of(filter, antialias), locate);
}

ImageTransform make_quarter_turns(const Argument& argument) {
  if (!argument.value.is_null()) throw argument.wrong("nothing");
  return {[](const Shape& image) { return image[0] == image[1] ? image : Shape{0, 0, image[2]}; },
          [](Canvas& canvas, Random& random) {
            const int64_t turns = random.below(4);
            if (turns % 2 == 1) canvas.transpose();
            if (turns == 1 || turns == 2) turn_upside_down(canvas.image());
            if (turns == 2 || turns == 3) mirror(canvas.image());
          }};
}

Json resized_and_centered(const Argument& argument) {
  const auto [size, scale, ratio, filter, antialias, like] = resized_crop_fields(argument);
  const auto [height, width] = size.size();
  const Json larger = height == width ? Json(height * 8 / 7) : Json{height * 8 / 7, width * 8 / 7};
  Json resize{{"size", larger}, {"filter", filter.value}};
  if (!antialias.flag()) resize["antialias"] = false;
  return Json::array({{{"resize", resize}}, {{"center_crop", size.value}}});
}

}  // namespace gradus
