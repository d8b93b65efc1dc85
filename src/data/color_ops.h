#pragma once

#include "data/dataset.h"

// Operations on the colours of grey or RGB pixels from 0 to 1, with torchvision's formulas.
namespace gradus {

// Each gives factor * image + (1 - factor) * other, clipped. The other is black, the mean grey, each pixel's
// own grey, and a blur.
void adjust_brightness(Image& image, double factor);
void adjust_contrast(Image& image, double factor);
void adjust_saturation(Image& image, double factor);
void adjust_sharpness(Image& image, double factor, Image& spare);

// TensorFlow's three, which take any values and do not clip. Contrast is about each channel's own mean, and
// saturation is the S of HSV.
void add_brightness(Image& image, double amount);
void scale_contrast(Image& image, double factor);
void scale_saturation(Image& image, double factor);

void clip_values(Image& image, double least, double most);
void to_grey(Image& image);
void shift_hue(Image& image, double turns);
/// Keeps the highest of 8 bits.
void posterize(Image& image, int bits);
/// Inverts the values from a threshold up, which runs from 0 to 255.
void solarize(Image& image, double threshold);
/// Stretches each channel to run from 0 to 1.
void autocontrast(Image& image);
/// Flattens each channel's histogram.
void equalize(Image& image);

/// (x - mean) / deviation, with one number for each channel, or one for all.
class Normalizer {
 public:
  Normalizer(const std::vector<float>& mean, const std::vector<float>& deviation);
  void operator()(Image& image) const;

 private:
  std::vector<float> centres_, scales_;  // Repeated over enough pixels to fill vectors.
};

}  // namespace gradus
