#pragma once

#include "gradus/ops.h"
#include "graph/op_call.h"

namespace gradus {

/// A window that slides over [N, H, W, C] images: what convolution and pooling share.
struct Window {
  /// Throws unless the window is sound and fits into x. Gives [N, H', W', channels].
  Shape output_shape(const OpCall& call, Value x, int64_t channels) const;

  /// The input row or column under a tap of the window. It is outside the image where it is padding.
  int64_t input_row(int64_t row, int64_t tap) const {
    return row * stride.height + tap * dilation.height - padding.before.height;
  }
  int64_t input_column(int64_t column, int64_t tap) const {
    return column * stride.width + tap * dilation.width - padding.before.width;
  }

  /// Calls visit(input pixel, tap, output pixel) for each tap inside the image. All three are row-major.
  template <class Visit>
  void for_each_tap(const Shape& x, const Shape& y, Visit visit) const {
    for (int64_t pixel = 0; pixel < y[0] * y[1] * y[2]; ++pixel) {
      for (int64_t tap = 0; tap < kernel.height * kernel.width; ++tap) {
        const int64_t row = input_row(pixel / y[2] % y[1], tap / kernel.width);
        const int64_t column = input_column(pixel % y[2], tap % kernel.width);
        if (row < 0 || row >= x[1] || column < 0 || column >= x[2]) continue;
        visit((pixel / (y[1] * y[2]) * x[1] + row) * x[2] + column, tap, pixel);
      }
    }
  }

  Size2d kernel = 1;
  Size2d stride = 1;
  Padding padding;
  Size2d dilation = 1;
};

}  // namespace gradus
