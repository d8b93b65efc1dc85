#include "data/crop_regions.h"

#include <algorithm>
#include <cmath>

namespace gradus {
namespace {

double real(int64_t whole) { return static_cast<double>(whole); }
int64_t at_most(int64_t side, double limit) { return std::clamp<int64_t>(std::lrint(limit), 1, side); }

}  // namespace

Region anywhere(ImageSize image, ImageSize part, Random& random) {
  const auto start = [&](int64_t slack) {
    return std::min<int64_t>(slack, 0) + random.below(std::abs(slack) + 1);
  };
  return {start(image.height - part.height), start(image.width - part.width), part.height, part.width};
}

std::optional<Region> random_part(ImageSize image, DrawRange share, DrawRange ratio, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = share.draw(random) * real(image.height * image.width);
    const double aspect = std::exp(random.uniform(std::log(ratio.low), std::log(ratio.high)));
    const int64_t height = std::lrint(std::sqrt(area / aspect));
    const int64_t width = std::lrint(std::sqrt(area * aspect));
    if (height > 0 && height <= image.height && width > 0 && width <= image.width)
      return anywhere(image, {height, width}, random);
  }
  return std::nullopt;
}

Region distorted_box(ImageSize image, DrawRange share, DrawRange ratio, Random& random) {
  const double whole = real(image.height * image.width);
  const double least = share.low * whole;
  const double most = share.high * whole;
  for (int attempt = 0; attempt < 15; ++attempt) {
    const double aspect = ratio.draw(random);
    const auto width_at = [&](int64_t height) { return std::lrint(real(height) * aspect); };
    const auto area_at = [&](int64_t height) { return real(height * width_at(height)); };
    int64_t highest = std::min<int64_t>(std::lrint(std::sqrt(most / aspect)), image.height);
    while (width_at(highest) > image.width) --highest;
    const int64_t lowest = std::min<int64_t>(std::lrint(std::sqrt(least / aspect)), highest);
    int64_t height = lowest + random.below(highest - lowest + 1);
    if (area_at(height) < least) ++height;
    if (area_at(height) > most) --height;
    const int64_t width = width_at(height);
    if (area_at(height) < std::max(least, whole / 10) || area_at(height) > most || height > image.height ||
        width > image.width)
      continue;
    const auto start = [&](int64_t slack) { return slack == 0 ? 0 : random.below(slack); };
    return {start(image.height - height), start(image.width - width), height, width};
  }
  return {0, 0, image.height, image.width};
}

Region central_part(ImageSize image, DrawRange ratio) {
  const int64_t height = at_most(image.height, real(image.width) / ratio.low);
  const int64_t width = at_most(image.width, real(image.height) * ratio.high);
  return {(image.height - height) / 2, (image.width - width) / 2, height, width};
}

Region central_fraction(ImageSize image, ImageSize like, double fraction) {
  const double ratio = real(like.width) / real(like.height);
  const int64_t height =
      at_most(image.height, fraction * std::min(real(image.height), real(image.width) / ratio));
  const int64_t width =
      at_most(image.width, fraction * std::min(real(image.width), real(image.height) * ratio));
  return {(image.height - height + 1) / 2, (image.width - width + 1) / 2, height, width};
}

}  // namespace gradus
