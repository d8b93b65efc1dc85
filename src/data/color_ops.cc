#include "data/color_ops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

namespace gradus {
namespace {

float clipped(float value) { return std::min(std::max(value, 0.0F), 1.0F); }
int byte_of(float value) { return static_cast<int>(clipped(value) * 510 + 1) / 2; }

float blend(float value, float other, double factor) {
  return clipped(other + static_cast<float>(factor) * (value - other));
}

float grey_of(const float* pixel, int64_t channels) {
  return channels == 1 ? *pixel : 0.2989F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
}

/// Calls visit with the address of one channel of each pixel.
template <class Visit>
void for_each_pixel(Image& image, int64_t channel, Visit visit) {
  for (size_t i = channel; i < image.pixels.size(); i += image.channels) visit(&image.pixels[i]);
}

}  // namespace

void adjust_brightness(Image& image, double factor) {
  for (float& value : image.pixels) value = blend(value, 0, factor);
}

void adjust_contrast(Image& image, double factor) {
  double sum = 0;
  for_each_pixel(image, 0, [&](const float* pixel) { sum += grey_of(pixel, image.channels); });
  const auto mean = static_cast<float>(sum / static_cast<double>(image.height * image.width));
  for (float& value : image.pixels) value = blend(value, mean, factor);
}

void adjust_saturation(Image& image, double factor) {
  if (image.channels == 1) return;
  for_each_pixel(image, 0, [&](float* pixel) {
    const float grey = grey_of(pixel, 3);
    for (int c = 0; c < 3; ++c) pixel[c] = blend(pixel[c], grey, factor);
  });
}

void adjust_sharpness(Image& image, double factor, Image& spare) {
  spare = image;
  const int64_t step = image.channels;
  for (int64_t row = 1; row < image.height - 1; ++row) {
    for (int64_t i = step; i < (image.width - 1) * step; ++i) {
      const float own = spare.at(row, 0)[i];
      float sum = 4 * own;  // The blur weighs a pixel 5, and each of its neighbours 1.
      for (const float* line : {spare.at(row - 1, 0), spare.at(row, 0), spare.at(row + 1, 0)})
        sum += line[i - step] + line[i] + line[i + step];
      image.at(row, 0)[i] = blend(own, sum / 13, factor);
    }
  }
}

void add_brightness(Image& image, double amount) {
  for (float& value : image.pixels) value += static_cast<float>(amount);
}

void scale_contrast(Image& image, double factor) {
  for (int64_t c = 0; c < image.channels; ++c) {
    double sum = 0;
    for_each_pixel(image, c, [&](const float* value) { sum += *value; });
    const auto mean = static_cast<float>(sum / static_cast<double>(image.height * image.width));
    for_each_pixel(image, c,
                   [&](float* value) { *value = mean + static_cast<float>(factor) * (*value - mean); });
  }
}

void scale_saturation(Image& image, double factor) {
  if (image.channels == 1) return;
  for_each_pixel(image, 0, [&](float* pixel) {
    // S is chroma / most, and at most 1; it counts as 0 where no channel is above 0.
    const float most = std::max({pixel[0], pixel[1], pixel[2]});
    const float chroma = most - std::min({pixel[0], pixel[1], pixel[2]});
    const float gain = most > 0 && chroma > 0 ? std::min(static_cast<float>(factor), most / chroma) : 0;
    for (int c = 0; c < 3; ++c) pixel[c] = most - gain * (most - pixel[c]);
  });
}

void clip_values(Image& image, double least, double most) {
  for (float& value : image.pixels)
    value = std::clamp(value, static_cast<float>(least), static_cast<float>(most));
}

void to_grey(Image& image) {
  for_each_pixel(image, 0,
                 [&](float* pixel) { std::fill_n(pixel, image.channels, grey_of(pixel, image.channels)); });
}

void shift_hue(Image& image, double turns) {
  if (image.channels == 1) return;
  const auto sixths = static_cast<float>(6 * turns);
  for_each_pixel(image, 0, [&](float* pixel) {
    const auto [red, green, blue] = std::array{pixel[0], pixel[1], pixel[2]};
    const float most = std::max({red, green, blue});
    const float chroma = most - std::min({red, green, blue});
    if (chroma == 0) return;
    float hue = 4 + (red - green) / chroma;
    if (most == green) hue = 2 + (blue - red) / chroma;
    if (most == red) hue = (green - blue) / chroma;
    for (int c = 0; c < 3; ++c) {
      float phase = hue + sixths + static_cast<float>(11 - 2 * c);
      phase -= static_cast<float>(static_cast<int>(phase) - static_cast<int>(phase) % 6);
      pixel[c] = most - chroma * clipped(std::min(phase, 4 - phase));
    }
  });
}

void posterize(Image& image, int bits) {
  for (float& value : image.pixels) value = kFromByte(byte_of(value) >> (8 - bits) << (8 - bits));
}

void solarize(Image& image, double threshold) {
  for (float& value : image.pixels) value = byte_of(value) >= threshold ? 1 - value : value;
}

void autocontrast(Image& image) {
  for (int64_t c = 0; c < image.channels; ++c) {
    float least = image.pixels[c];
    float most = least;
    for_each_pixel(image, c, [&](const float* value) {
      least = std::min(least, *value);
      most = std::max(most, *value);
    });
    if (most > least)
      for_each_pixel(image, c, [&](float* value) { *value = (*value - least) / (most - least); });
  }
}

void equalize(Image& image) {
  for (int64_t c = 0; c < image.channels; ++c) {
    std::array<int64_t, 256> counts{};
    for_each_pixel(image, c, [&](const float* value) { ++counts[byte_of(*value)]; });
    const int64_t brightest =
        *std::ranges::find_if(std::views::reverse(counts), [](int64_t n) { return n > 0; });
    const int64_t step = (image.height * image.width - brightest) / 255;
    if (step == 0) continue;
    std::array<float, 256> levels{};
    for (int64_t level = 0, darker = step / 2; level < 256; darker += counts[level++])
      levels[level] = kFromByte(std::min<int64_t>(255, darker / step));
    for_each_pixel(image, c, [&](float* value) { *value = levels[byte_of(*value)]; });
  }
}

Normalizer::Normalizer(const std::vector<float>& mean, const std::vector<float>& deviation) {
  for (size_t i = 0; i < 64 * std::max(mean.size(), deviation.size()); ++i) {
    centres_.push_back(mean[i % mean.size()]);
    scales_.push_back(1 / deviation[i % deviation.size()]);
  }
}

void Normalizer::operator()(Image& image) const {
  for (size_t start = 0; start < image.pixels.size(); start += centres_.size()) {
    const size_t count = std::min(centres_.size(), image.pixels.size() - start);
    for (size_t i = 0; i < count; ++i)
      image.pixels[start + i] = (image.pixels[start + i] - centres_[i]) * scales_[i];
  }
}

}  // namespace gradus
