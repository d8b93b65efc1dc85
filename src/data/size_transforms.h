#pragma once

#include "data/image_ops.h"
#include "data/transform_argument.h"
#include "data/transforms.h"

// The transforms that change an image's size.
namespace gradus {

inline ImageSize size_of(const Canvas& canvas) { return {canvas.height(), canvas.width()}; }

ImageTransform make_pad(const TransformArgument& argument);
ImageTransform make_random_crop(const TransformArgument& argument);
ImageTransform make_center_crop(const TransformArgument& argument);
ImageTransform make_resize(const TransformArgument& argument);
ImageTransform make_random_resized_crop(const TransformArgument& argument);
ImageTransform make_center_resized_crop(const TransformArgument& argument);
ImageTransform make_quarter_turns(const TransformArgument& argument);

/// What stands in for random_resized_crop in evaluation. ImageNet's custom: the middle 224 pixels of 256.
Json resized_and_centered(const TransformArgument& argument);

/// The argument of pad, with its defaults.
struct PadFields {
  explicit PadFields(const TransformArgument& argument);

  Margins margins;
  Border border = Border::zeros;
  float fill = 0;
};

inline constexpr double kCentralFraction = 0.875;

}  // namespace gradus
