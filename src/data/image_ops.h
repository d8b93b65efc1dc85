#pragma once

#include "data/dataset.h"

// What transforms do to pixels. An operation that needs a second image is lent `spare`.
namespace gradus {

/// The part of the given size whose corner is at (top, left). Outside the image it is zeros.
void take_window(Image& image, int64_t top, int64_t left, int64_t height, int64_t width, Image& spare);
void mirror(Image& image);
/// Bilinear, with the filter widened when shrinking, as in Pillow and torchvision.
void resize(Image& image, int64_t height, int64_t width, Image& spare);
/// (x - mean) / deviation, with one figure for each channel, or one for all.
void normalize(Image& image, const std::vector<float>& mean, const std::vector<float>& deviation);

}  // namespace gradus
