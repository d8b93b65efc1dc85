#pragma once

#include <array>

#include "data/dataset.h"
#include "formats/images/picture.h"

// Operations that move pixels. One that needs a second image is lent `spare`.
namespace gradus {

/// What lies to the left of `a b c`: `0 0`, `c b` or `b a`.
enum class Border : uint8_t { zeros, reflect, symmetric };
inline constexpr std::array kBorderNames{"zeros", "reflect", "symmetric"};
enum class Sampling : uint8_t { nearest, bilinear };

struct Margins {
  int64_t top = 0;
  int64_t bottom = 0;
  int64_t left = 0;
  int64_t right = 0;
};

/// What the region has outside the image is zeros.
void take_window(Image& image, const Region& region, Image& spare);
void erase(Image& image, const Region& region);
/// Fills the margins from what lies between them, with `fill` in place of zeros.
void fill_margins(Image& image, const Margins& margins, Border border, float fill);
void transpose(Image& image, Image& spare);
void mirror(Image& image);
void turn_upside_down(Image& image);
/// Fills the vacated side from what remains.
void shift(Image& image, int64_t down, int64_t right, Border border, Image& spare);

/// With {a, b, c, d, e, f}, the point (x, y) shows what was at (ax + by + c, dx + ey + f), or else zeros.
/// The first pixel's centre is (0.5, 0.5).
void warp(Image& image, const std::array<double, 6>& matrix, Sampling sampling, Image& spare);
/// Anticlockwise, about the centre.
void rotate(Image& image, double degrees, Sampling sampling, Image& spare);

}  // namespace gradus
