#include "models/layers.h"

#include <algorithm>

#include "base/shape.h"
#include "graph/variance_scaling.h"
#include "nn/algebra_init.h"
#include "nn/drop_path.h"
#include "nn/whitening.h"

namespace gradus {
namespace {

Shape of_one_image(Value x) { return {x.shape().begin() + 1, x.shape().end()}; }
int64_t numbers_in(Value x) { return element_count(of_one_image(x)); }

Padding padding_for(PaddingMode padding_mode, Value x, int64_t span, int64_t stride) {
  if (padding_mode == PaddingMode::even)
    return {Size2d(span / 2), Size2d(span / 2 - x.dim(1) % 2, span / 2 - x.dim(2) % 2)};
  if (padding_mode != PaddingMode::same) return padding_mode == PaddingMode::symmetric ? span / 2 : 0;
  const auto total = [&](int64_t size) {
    return std::max<int64_t>((ceil_div(size, stride) - 1) * stride + span - size, 0);
  };
  const Size2d all(total(x.dim(1)), total(x.dim(2)));
  return {Size2d(all.height / 2, all.width / 2), Size2d(ceil_div(all.height, 2), ceil_div(all.width, 2))};
}

/// [1, H, W, 1]: each window's area, over the part of it that lies inside x.
Tensor padding_correction(Value x, Value y, int64_t kernel, int64_t stride, Size2d before) {
  const auto inside = [&](int64_t first, int64_t size) {
    return std::min(first + kernel, size) - std::max<int64_t>(first, 0);
  };
  std::vector<float> factors;
  for (int64_t row = 0; row < y.dim(1); ++row) {
    for (int64_t column = 0; column < y.dim(2); ++column) {
      const int64_t area =
          inside(row * stride - before.height, x.dim(1)) * inside(column * stride - before.width, x.dim(2));
      factors.push_back(static_cast<float>(kernel * kernel) / static_cast<float>(area));
    }
  }
  return Tensor::of(factors, {1, y.dim(1), y.dim(2), 1});
}

/// A function does not say where its head begins, so that is the layer of its last kernel.
Head head_around(Value kernel, const Scope& root) {
  const auto layer_of = [](Value parameter) {
    return parameter.name().substr(0, parameter.name().rfind('.'));
  };
  Head head{.is_linear = kernel.rank() == 2};
  for (const Variable parameter : root.parameters()) {
    if (layer_of(parameter) == layer_of(kernel)) head.parameters.push_back(parameter);
  }
  return head;
}

}  // namespace

const Activation kReluActivation{"relu", relu, 2};
const Activation kRelu6Activation{"relu6", relu6, 2};
const Activation kLeakyReluActivation{"leaky relu", [](const Input& x) { return maximum(x, x * 0.1); }};
const Activation kSiluActivation{"silu", silu};
const Activation kGeluActivation{"gelu", gelu};
const Activation kSigmoidActivation{"sigmoid", sigmoid};
const Activation kHardSigmoidActivation{"hard sigmoid", hard_sigmoid, 4};
const Activation kHardSwishActivation{"hard swish", hard_swish, 5};

Initializer glorot_uniform() { return init::scaled_uniform(1, init::Fan::mean); }

Style keras_style() {
  return {.padding_mode = PaddingMode::same,
          .weight = glorot_uniform(),
          .norm = {.momentum = 0.01, .epsilon = 1e-3}};
}

Layers::Layers(Scope scope, const ModelOptions& options, Assembly& assembly)
    : scope_(std::move(scope)), options_(&options), assembly_(&assembly) {}

Layers Layers::operator[](const std::string& name) const {
  Layers child = *this;
  child.scope_ = scope_[name];
  return child;
}

int64_t Layers::scaled_width(int64_t width) const { return std::max<int64_t>(1, width / options_->factor); }

Value Layers::record(std::string_view kind, Value y, std::optional<int64_t> flops, int64_t parameters) const {
  assembly_->layers.push_back(
      {scope_.path(), kind, of_one_image(y), parameters, style.is_auxiliary ? 0 : flops});
  return y;
}

Value Layers::apply(const std::function<Value(const Scope&, Value)>& network, Value images) const {
  const Value logits = network(scope_, images);
  int64_t count = 0;
  for (const Variable parameter : scope_.parameters()) count += element_count(parameter.shape());
  for (const Variable kernel : parameters_with(Role::kernel, scope_)) assembly_->kernels.push_back({kernel});
  if (!assembly_->kernels.empty())
    ScopeTree::of(scope_).head = head_around(assembly_->kernels.back().weight, scope_);
  return record("function", logits, std::nullopt, count);
}

// Layers with weights.

Initializer Layers::kernel_initializer(bool is_depthwise) const {
  const int64_t n = components();
  const auto& named = options_->algebra.initializer ? options_->algebra.initializer : style.algebra_weight;
  Initializer draw = n > 1 && named ? algebra_initializer(ScopeTree::algebra_of(scope_), *named, is_depthwise)
                                    : style.weight;
  if (!is_depthwise) return draw;
  return [draw, n](const TensorType& type, uint64_t key) {  // The fans must see one output for each channel.
    const Shape& s = type.shape;
    return Tensor::of(draw({f32, {s[0], s[1], s[3] / n, n}}, key).to_vector(), s);
  };
}

Value Layers::record_linear(std::string_view kind, Value y, bool bias) const {
  const Value kernel = ScopeTree::parameter_of(scope_, "weight");
  assembly_->kernels.push_back({kernel, style.penalty});
  const int64_t n = components();
  const int64_t weights = element_count(kernel.shape());
  const int64_t products = numbers_in(y) / n * (weights / y.dim(-1));  // Of the algebra's numbers.
  const int64_t flops = products * (n * n + n * std::max<int64_t>(1, n - 1));
  return record(kind, y, flops + (bias ? numbers_in(y) : 0), weights + (bias ? y.dim(-1) : 0));
}

Value Layers::convolve(Value x, int64_t width, int64_t kernel, int64_t stride, const ConvDetails& details,
                       bool is_depthwise) const {
  const int64_t span = (kernel - 1) * details.dilation + 1;
  const Padding padding = padding_for(details.padding_mode.value_or(style.padding_mode), x, span, stride);
  const ConvLayer layer{width,
                        kernel,
                        stride,
                        padding,
                        details.dilation,
                        is_depthwise ? width : 1,
                        details.bias,
                        kernel_initializer(is_depthwise)};
  return record_linear(is_depthwise ? "depthwise" : "convolution", conv2d(scope_, x, layer), details.bias);
}

Value Layers::conv(Value x, int64_t width, int64_t kernel, int64_t stride, const ConvDetails& details) const {
  return convolve(x, width, kernel, stride, details, false);
}

Value Layers::depthwise(Value x, int64_t kernel, int64_t stride, const ConvDetails& details) const {
  return convolve(x, width(x), kernel, stride, details, true);
}

Value Layers::whiten_patches(Value images, int64_t side) const {
  const int64_t length = side * side * images.dim(3);
  const Variable filters =
      scope_.state("weight", {f32, {side, side, images.dim(3), 2 * length}}, init::fan_in_uniform());
  ScopeTree::of(scope_).patch_whitening = filters;
  const Value y = conv2d(images, filters) + scope_.parameter("bias", {2 * length}, init::zeros(), Role::bias);
  return record("convolution", y, numbers_in(y) * (2 * length + 1), 2 * length);
}

Value Layers::dense(Value x, int64_t width, bool bias) const {
  return record_linear("dense", gradus::dense(scope_, x, {width, bias, kernel_initializer(false)}), bias);
}

Value Layers::norm(Value x) const {
  const int64_t n = components();
  if (n == 1 || !options_->algebra.whitens.value_or(style.whitens))
    return record("batch norm", batch_norm(scope_, x, style.norm), 0, 2 * x.dim(-1));
  return record("whitening norm", whitening_norm(scope_, x, n, style.norm), 0, width(x) * n * (n + 3) / 2);
}

Value Layers::layer_norm(Value x) const {
  return record("layer norm", gradus::layer_norm(scope_, x, {options_->norm_epsilon}), 0, 2 * x.dim(-1));
}

Value Layers::layer_scale(Value x, double initial) const {
  const Value gamma = scope_.parameter("gamma", {x.dim(-1)}, init::constant(initial), Role::norm);
  return record("layer scale", x * gamma, numbers_in(x), x.dim(-1));
}

Value Layers::embedding(const std::string& name, int64_t rows, Value x, double deviation) const {
  const Value table = scope_.parameter(name, {1, rows, x.dim(-1)}, init::normal(deviation), Role::embedding);
  return (*this)[name].record("embedding", table, 0, numbers_in(table));
}

// Layers that treat each component alone.

Value Layers::attention(Value qkv, int64_t heads) const {
  const Value y = gradus::attention(qkv, heads);
  return record("attention", y, 4 * numbers_in(y) * y.dim(1));
}

Value Layers::activate(const Activation& activation, Value x) const {
  return record(activation.name, activation.apply(x),
                activation.flops ? std::optional(*activation.flops * numbers_in(x)) : std::nullopt);
}

Value Layers::add(Value a, Value b) const { return record("add", a + b, numbers_in(a)); }
Value Layers::multiply(Value a, Value b) const { return record("multiply", a * b, numbers_in(a)); }

Value Layers::max_pool(Value x, int64_t kernel, int64_t stride, PaddingMode padding_mode) const {
  const Value y = gradus::max_pool(x, {kernel, stride, padding_for(padding_mode, x, kernel, stride)});
  return record("max pool", y, numbers_in(y) * kernel * kernel);
}

Value Layers::avg_pool(Value x, int64_t kernel, int64_t stride, PaddingMode padding_mode) const {
  const Padding padding = padding_for(padding_mode, x, kernel, stride);
  Value y = gradus::avg_pool(x, {kernel, stride, padding});
  if (padding != Padding())
    y = y * constant(x.graph(), padding_correction(x, y, kernel, stride, padding.before));
  return record("average pool", y, numbers_in(y) * kernel * kernel);
}

Value Layers::global_pool(Value x) const {
  return record("global pool", mean(x, {1, 2}, {.keep_dims = true}), numbers_in(x));
}

Value Layers::global_max_pool(Value x) const {
  return record("global pool", gradus::max_pool(x, {.kernel = {x.dim(1), x.dim(2)}}), numbers_in(x));
}

Value Layers::dropout(Value x) const { return gradus::dropout(scope_, x, options_->dropout); }

Value Layers::drop_path(Value x, const Operand& share) const {
  if (options_->drop_path == 0 || share.number == 0) return x;
  return gradus::drop_path(scope_, x, share * constant(x.graph(), options_->drop_path));
}

}  // namespace gradus
