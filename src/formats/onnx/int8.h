#pragma once

#include "formats/onnx/model.h"

// Rewrites an fp32 model with 8-bit weights that have a scale for each output channel, and with 8-bit
// activations in the QDQ form. Its input and its outputs stay fp32.
namespace gradus::onnx {

inline constexpr float kWeightSteps = 127;  ///< On each side of zero.

struct Interval {
  float low = 0;
  float high = 0;
};

/// x = (q - zero) * scale, for q of the element's type. A signed grid has its zero at 0, as TensorRT wants.
struct Grid {
  Grid(Interval interval, Element type);
  Interval covered() const;

  Element element;
  float scale = 1;
  int32_t zero = 0;
};

/// A convolution or a dense layer.
struct WeightLayer {
  enum class Form : uint8_t {
    floats,        ///< Its weights are stored in fp16, and it computes in fp32.
    int8_weights,  ///< They are stored in 8 bits, and it computes in fp32.
    int8,          ///< It computes on 8-bit weights and activations.
  };

  size_t operation;  ///< Its position in the model.
  Value product;     ///< The graph's convolution or matmul.
  /// What needs a grid for it to compute in int8: its input, and a convolution's output after any ReLU. Each
  /// has the names of the model's results that hold it. Empty if the layer cannot gain by that.
  std::vector<std::pair<Value, std::vector<std::string>>> activations;
  Form form = Form::floats;
};

std::vector<WeightLayer> weight_layers(const Model& model);

/// The element is uint8, or else int8. `grids` has the activations of the int8 layers, by position in the
/// graph.
void to_int8(Model& model, const std::vector<WeightLayer>& layers, const std::map<int, Grid>& grids,
             Element element);

}  // namespace gradus::onnx
