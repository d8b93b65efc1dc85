#pragma once

#include "base/random.h"
#include "data/canvas.h"
#include "formats/json.h"

namespace gradus {

struct ImageTransform {
  /// From one [H, W, C] to the next, where H and W are 0 while they vary. Throws if the transform does not
  /// fit.
  std::function<Shape(const Shape& image)> shape;
  std::function<void(Canvas& canvas, Random& random)> apply;
};

/// From a list such as [{"pad": 4}, {"random_crop": 32}, "flip"]. Errors name `place`.
std::vector<ImageTransform> parse_transforms(const Json& list, const std::string& place);

/// A sound list without its randomness: what to evaluate with after training with it.
Json without_randomness(const Json& list);

Shape transformed_shape(const std::vector<ImageTransform>& transforms, Shape image);

}  // namespace gradus
