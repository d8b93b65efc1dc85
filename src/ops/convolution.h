#pragma once

#include "ops/window.h"

namespace gradus {

/// The three tensors of a convolution, whichever of them an op computes from the other two.
struct Convolution {
  /// From a node of one of the three ops and the shapes of its inputs.
  Convolution(const Node& node, const Shape& first, const Shape& second);

  Shape x;  ///< [N, H, W, input channels]
  Shape w;  ///< [kernel height, kernel width, input channels / groups, output channels]
  Shape y;  ///< [N, H', W', output channels]
  Window window;
  int64_t groups;
};

}  // namespace gradus
