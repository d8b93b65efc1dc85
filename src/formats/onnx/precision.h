#pragma once

#include "formats/onnx/model.h"

// Rewrites of an fp32 model. Its input and its output stay fp32.
namespace gradus::onnx {

inline constexpr float kLargestFp16 = 65504;

/// Writing the model then throws an Error if a weight is too large for fp16.
void to_fp16(Model& model);

struct Interval {
  float low = 0;
  float high = 0;
};
/// For each value of the graph, the interval that 256 even steps should cover.
using Calibration = std::function<std::vector<Interval>(const Values& values)>;

/// The QDQ form: 8-bit weights with a scale for each output channel, and 8-bit activations with one each.
/// The element is uint8, or else int8 for TensorRT, which wants every zero point at 0 and the biases in fp32.
void to_int8(Model& model, Element element, const Calibration& calibrate);

}  // namespace gradus::onnx
