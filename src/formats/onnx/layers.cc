#include "formats/onnx/layers.h"

#include <algorithm>

#include "base/shape.h"
#include "ops/primitives.h"

namespace gradus::onnx {
namespace {

/// product * scale + shift, by channel.
struct Affine {
  std::vector<float> scale, shift;
};

Affine folded(const Layer& layer, const Weights& weights) {
  const int64_t channels = layer.product.dim(-1);
  Affine affine{std::vector<float>(channels, 1), std::vector<float>(channels, 0)};
  for (const Value step : layer.steps) {
    const std::vector<float> numbers = evaluate(input_of(step, 1), weights).to_vector();
    for (int64_t c = 0; c < channels; ++c) {
      const float number = numbers[c % numbers.size()];
      if (node_of(step).op == &kAdd) {
        affine.shift[c] += number;
      } else {
        affine.scale[c] *= number;
        affine.shift[c] *= number;
      }
    }
  }
  return affine;
}

bool flattens_image(Value value) {
  return node_of(value).op == &kReshape && value.rank() == 2 && input_of(value).rank() == 4 &&
         value.dim(0) == input_of(value).dim(0);
}

}  // namespace

std::optional<Layer> Layer::ending_in(Value value, const Builder& builder) {
  const Node& node = node_of(value);
  if (node.inputs.size() != 2 || !builder.is_fixed(input_of(value, 1))) return std::nullopt;
  const Value x = input_of(value);
  if (node.op == &kConv) return Layer{value, x};
  if (node.op == &kMatmul && node.attribute.get<MatmulSpec>() == MatmulSpec() && x.rank() <= 3 &&
      input_of(value, 1).rank() == 2)
    return Layer{value, flattens_image(x) ? input_of(x) : x};

  const Shape& numbers = input_of(value, 1).shape();
  const bool by_channel = numbers.empty() || element_count(numbers) == numbers.back();
  if ((node.op != &kAdd && node.op != &kMultiply) || !by_channel || x.shape() != value.shape() ||
      !builder.has_one_user(x))
    return std::nullopt;
  std::optional<Layer> layer = ending_in(x, builder);
  if (layer) layer->steps.push_back(value);
  return layer;
}

std::string Layer::name() const {
  Value source = input_of(product, 1);  // The real kernel of an algebra's is computed from it.
  while (!node_of(source).inputs.empty()) source = input_of(source);
  const std::string& weight = source.name();
  return weight.ends_with(".weight") ? weight.substr(0, weight.rfind('.')) : "layer";
}

Constant Layer::weight(const Weights& weights) const {
  const Shape& given = input_of(product, 1).shape();
  const int64_t outputs = given.back();
  Shape kernel = given;  // [height, width, inputs, outputs]
  if (given.size() == 2) {
    kernel = input.rank() == 4 ? Shape{input.dim(1), input.dim(2), input.dim(3), outputs}
                               : Shape{1, 1, given[0], outputs};
  }
  return {
      .shape = given.size() == 2 ? Shape{outputs, given[0]} : Shape{outputs, kernel[2], kernel[0], kernel[1]},
      .make = [=, *this] {
        const Tensor weight = transposed(evaluate(input_of(product, 1), weights), kernel, {3, 2, 0, 1});
        const std::vector<float> scale = folded(*this, weights).scale;
        const int64_t row = element_count(kernel) / outputs;
        for (int64_t c = 0; c < outputs; ++c) {
          for (float& number : weight.values().subspan(c * row, row)) number *= scale[c];
        }
        return weight;
      }};
}

Constant Layer::bias(const Weights& weights) const {
  return {.shape = {product.dim(-1)},
          .make = [=, *this] { return Tensor::of(folded(*this, weights).shift); }};
}

}  // namespace gradus::onnx
