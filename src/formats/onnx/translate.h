#pragma once

#include "formats/onnx/model.h"

namespace gradus::onnx {

/// The value of the variable with this name, in the graph's layout.
using Weights = std::function<Tensor(const std::string& name)>;

/// (x - mean) / deviation, with a number for each channel.
struct Normalization {
  std::vector<float> mean, deviation;
};

/// The model that normalises its input `image` to get `images`, and computes `logits` from them. Whatever has
/// four axes is NCHW there. Throws an Error that names any op without a counterpart in ONNX.
/// `unfamiliarity`, which was made after the logits, is a second output.
/// The graph and what `weights` refers to must outlive the model.
Model translate(Value images, Value logits, const Normalization& normalization, const Weights& weights,
                Value unfamiliarity = {});

}  // namespace gradus::onnx
