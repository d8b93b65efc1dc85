#pragma once

#include "ops/window.h"

namespace gradus {

/// The three tensors of a convolution, whichever of them an op computes from the other two.
struct Convolution {
  /// From a node of one of the three ops and the shapes of its inputs.
  Convolution(const Node& node, const Shape& first, const Shape& second);

  /// Whether each pixel of y comes from the same pixel of x, through one matrix.
  bool is_pointwise() const {
    return window.kernel == 1 && window.stride == 1 && window.padding == 0 && groups == 1;
  }
  /// Whether it is 1 x 1 and widens a few channels to many, as in an inverted residual. Its result is then
  /// cheaper to compute again than to fetch from memory.
  bool is_cheap_expansion() const;

  Shape x;  ///< [N, H, W, input channels]
  Shape w;  ///< [kernel height, kernel width, input channels / groups, output channels]
  Shape y;  ///< [N, H', W', output channels]
  Window window;
  int64_t groups;
};

}  // namespace gradus
