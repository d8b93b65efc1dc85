#pragma once

#include "formats/onnx/model.h"

namespace gradus::onnx {

inline constexpr float kLargestFp16 = 65504;

float largest_magnitude(std::span<const float> numbers);

/// The input and the outputs stay fp32. Writing the model then throws an Error if a weight is too large for
/// fp16.
void to_fp16(Model& model);

}  // namespace gradus::onnx
