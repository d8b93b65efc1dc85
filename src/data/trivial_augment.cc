#include "data/trivial_augment.h"

#include <cmath>

#include "data/color_ops.h"
#include "data/image_ops.h"

namespace gradus {
namespace {

constexpr int64_t kStrengths = 31;

/// The strength s runs from -1 to 1.
using Operation = void (*)(Image& image, double s, Image& spare);

constexpr auto kOperations = std::to_array<Operation>({
    [](Image&, double, Image&) {},
    [](Image& image, double s, Image& spare) {
      warp(image, {1, 0.99 * s, 0, 0, 1, 0}, Sampling::nearest, spare);
    },
    [](Image& image, double s, Image& spare) {
      warp(image, {1, 0, 0, 0.99 * s, 1, 0}, Sampling::nearest, spare);
    },
    [](Image& image, double s, Image& spare) {
      shift(image, 0, static_cast<int>(32 * s), Border::zeros, spare);
    },
    [](Image& image, double s, Image& spare) {
      shift(image, static_cast<int>(32 * s), 0, Border::zeros, spare);
    },
    [](Image& image, double s, Image& spare) { rotate(image, 135 * s, Sampling::nearest, spare); },
    [](Image& image, double s, Image&) { adjust_brightness(image, 1 + 0.99 * s); },
    [](Image& image, double s, Image&) { adjust_saturation(image, 1 + 0.99 * s); },
    [](Image& image, double s, Image&) { adjust_contrast(image, 1 + 0.99 * s); },
    [](Image& image, double s, Image& spare) { adjust_sharpness(image, 1 + 0.99 * s, spare); },
    [](Image& image, double s, Image&) {
      posterize(image, 8 - static_cast<int>(std::lrint(6 * std::abs(s))));
    },
    [](Image& image, double s, Image&) { solarize(image, 255 * (1 - std::abs(s))); },
    [](Image& image, double, Image&) { autocontrast(image); },
    [](Image& image, double, Image&) { equalize(image); },
});

}  // namespace

void trivial_augment(Image& image, Random& random, Image& spare) {
  const Operation operation = kOperations[random.below(std::ssize(kOperations))];
  const double strength = static_cast<double>(random.below(kStrengths)) / (kStrengths - 1);
  operation(image, random.below(2) == 0 ? strength : -strength, spare);
}

}  // namespace gradus
