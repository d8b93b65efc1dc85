#pragma once

#include "formats/onnx/builder.h"

namespace gradus::onnx {

/// A convolution or a matmul with fixed weights, and the scaling and shifting of its channels that follows:
/// a bias, or a batch norm. In ONNX they are one Conv or Gemm, whose weight has the outputs first.
struct Layer {
  /// The longest one that ends in this value.
  static std::optional<Layer> ending_in(Value value, const Builder& builder);

  /// The name of its weight without ".weight".
  std::string name() const;
  Constant weight(const Weights& weights) const;
  Constant bias(const Weights& weights) const;

  Value product;
  /// Before a matmul, an image that is flattened only for it: the weight's rows then follow its NCHW order.
  Value input;
  Values steps;  ///< Each adds a fixed value, or multiplies by one.
};

}  // namespace gradus::onnx
