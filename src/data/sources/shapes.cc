#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.h"
#include "base/table.h"
#include "data/sources/sources.h"

namespace gradus {
namespace {

constexpr float kStroke = 0.16F;

// Signed distances from a figure that spans about -1 to 1: negative inside.
float disc(float x, float y) { return std::sqrt(x * x + y * y) - 0.9F; }
float box(float x, float y) { return std::max(std::abs(x), std::abs(y)) - 0.8F; }
float bar(float x, float y) { return std::max(std::abs(x) - 1, std::abs(y) - kStroke); }
float plus(float x, float y) { return std::min(bar(x, y), bar(y, x)); }

struct Figure {
  std::string_view name;
  float (*distance)(float x, float y);
};

constexpr auto kFigures = std::to_array<Figure>({
    {"bars", [](float x, float y) { return bar(x, std::abs(y) - 0.55F); }},
    {"cross", [](float x, float y) { return plus(0.7F * (x + y), 0.7F * (x - y)); }},
    {"disc", disc},
    {"dots", [](float x, float y) { return disc(std::abs(x) - 0.65F, std::abs(y) - 0.65F) + 0.6F; }},
    {"frame", [](float x, float y) { return std::abs(box(x, y)) - kStroke; }},
    {"moon", [](float x, float y) { return std::max(disc(x, y), -disc(x - 0.55F, y)); }},
    {"plus", plus},
    {"ring", [](float x, float y) { return std::abs(disc(x, y)) - kStroke; }},
    {"square", box},
    {"triangle", [](float x, float y) { return std::max(0.866F * std::abs(x) - 0.5F * y, y) - 0.55F; }},
});

void draw(const Figure& figure, Random random, Image& image) {
  const auto between = [&](double low, double high) { return static_cast<float>(random.uniform(low, high)); };
  const float radius = between(0.24, 0.36) * static_cast<float>(std::min(image.height, image.width));
  const float centre_x = between(0.38, 0.62) * static_cast<float>(image.width);
  const float centre_y = between(0.38, 0.62) * static_cast<float>(image.height);
  const float tilt = between(-0.3, 0.3);
  const float cosine = std::cos(tilt) / radius;
  const float sine = std::sin(tilt) / radius;
  const float ink = between(0.55, 0.85);
  uint64_t noise = 0;  // Four bits a pixel.
  for (int64_t pixel = 0; pixel < image.height * image.width; ++pixel, noise >>= 4) {
    if (pixel % 16 == 0) noise = random.bits();
    const int64_t row = pixel / image.width;
    const float x = static_cast<float>(pixel % image.width) + 0.5F - centre_x;
    const float y = static_cast<float>(row) + 0.5F - centre_y;
    const float cover =
        std::clamp(0.5F - radius * figure.distance(cosine * x + sine * y, cosine * y - sine * x), 0.0F, 1.0F);
    std::fill_n(image.at(0, pixel), image.channels, ink * cover + 0.01F * static_cast<float>(noise % 16));
  }
}

Split drawn_split(const std::string& name, int64_t count, const Shape& shape) {
  Split split{"shapes"};
  for (int64_t i = 0; i < count; ++i) split.labels.push_back(static_cast<int32_t>(i % std::ssize(kFigures)));
  split.load = [key = derive_key(0, name), shape](int64_t index, Image& image) {
    image.resize(shape[0], shape[1], shape[2]);
    draw(kFigures[index % kFigures.size()], Random(threefry(key, index)), image);
  };
  split.digest = [key = derive_key(0, name)](int64_t index) { return threefry(key, index); };
  return split;
}

}  // namespace

Dataset draw_shapes(const Shape& image) {
  return {"shapes", image, names_of(kFigures), drawn_split("train", 12800, image),
          drawn_split("validation", 2000, image)};
}

}  // namespace gradus
