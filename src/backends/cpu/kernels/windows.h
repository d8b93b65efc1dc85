#pragma once

#include "gradus/tensor.h"

namespace gradus::cpu {

/// A grid of windows over [N, H, W, C] images, taken some lines of the grid at a time. Where windows reach
/// outside the images, the rows that the lines need are first copied, with zeros around them, into scratch
/// that stays in cache. Any tap of any window is then an offset from one pointer.
class Windows {
 public:
  /// Along one axis, window i covers `span` pixels from first + i * step.
  struct Axis {
    int64_t count, step, first, span;
    int64_t extent(int64_t windows) const { return (windows - 1) * step + span; }
  };

  /// `spaced` is for a kernel that reads many pixels at once from where they lie.
  Windows(const Shape& images, Axis rows, Axis columns, bool spaced = true);

  const Axis& rows() const { return rows_; }
  const Axis& columns() const { return columns_; }
  /// The lines of all images together.
  int64_t lines() const { return images_[0] * rows_.count; }
  int64_t scratch_floats(int64_t lines) const;

  /// From a window's corner to the pixel so many rows down and columns across.
  int64_t offset(int64_t row, int64_t column) const { return row * row_pitch_ + column * pixel_pitch_; }

  /// Returns the pointer for lines `begin` to `end`, and lists the corner of each one's first window.
  const float* stage(const float* images, int64_t begin, int64_t end, float* scratch, int64_t* corners) const;

 private:
  void copy_row(const float* image, int64_t row, float* to) const;

  Shape images_;
  Axis rows_, columns_;
  bool copies_;
  int64_t pixel_pitch_, row_pitch_;
};

}  // namespace gradus::cpu
