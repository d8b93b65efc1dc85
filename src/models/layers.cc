#include "models/layers.h"

#include <algorithm>

#include "base/shape.h"
#include "graph/variance_scaling.h"
#include "nn/algebra_init.h"
#include "nn/drop_path.h"
#include "nn/scope.h"
#include "nn/whitening.h"
#include "ops/channels.h"

namespace gradus {
namespace {

Shape of_one_image(Value x) { return {x.shape().begin() + 1, x.shape().end()}; }
int64_t numbers_in(Value x) { return element_count(of_one_image(x)); }

Padding padding_for(PaddingMode padding_mode, Value x, int64_t span, int64_t stride) {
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

const Activation kReluUnit{"relu", relu, 2};
const Activation kRelu6Unit{"relu6", relu6, 2};
const Activation kLeakyReluUnit{"leaky relu", [](const Input& x) { return maximum(x, x * 0.1); }};
const Activation kSiluUnit{"silu", silu};
const Activation kSigmoidUnit{"sigmoid", sigmoid};
const Activation kHardSigmoidUnit{"hard sigmoid", hard_sigmoid, 4};
const Activation kHardSwishUnit{"hard swish", hard_swish, 5};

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

int64_t Layers::narrowed(int64_t width) const { return std::max<int64_t>(1, width / options_->factor); }

Value Layers::note(std::string_view kind, Value y, std::optional<int64_t> flops, int64_t parameters) const {
  assembly_->layers.push_back(
      {scope_.path(), kind, of_one_image(y), parameters, style.is_auxiliary ? 0 : flops});
  return y;
}

Value Layers::apply(const std::function<Value(const Scope&, Value)>& network, Value images) const {
  const Value logits = network(scope_, images);
  int64_t count = 0;
  for (const Variable parameter : scope_.parameters()) {
    count += element_count(parameter.shape());
    if (parameter.rank() >= 2) assembly_->kernels.push_back({parameter});
  }
  if (!assembly_->kernels.empty())
    ScopeTree::of(scope_).head = head_around(assembly_->kernels.back().weight, scope_);
  return note("function", logits, std::nullopt, count);
}

// Layers with weights.

Value Layers::kernel(const Shape& shape, bool is_depthwise) const {
  const int64_t n = components();
  const auto& named = options_->algebra.initializer ? options_->algebra.initializer : style.algebra_weight;
  Initializer draw = n > 1 && named ? algebra_initializer(*algebra_, *named, is_depthwise) : style.weight;
  if (is_depthwise) {  // Each channel has one output, which is what its fans must see.
    draw = [draw, n](const TensorType& type, uint64_t key) {
      const Shape& s = type.shape;
      return Tensor::of(draw({f32, {s[0], s[1], s[3] / n, n}}, key).to_vector(), s);
    };
  }
  const Value weight = scope_.parameter("weight", shape, draw);
  assembly_->kernels.push_back({weight, style.penalty});
  return weight;
}

Value Layers::finish_linear(std::string_view kind, Value y, Value weight, bool bias) const {
  const int64_t n = components();
  const int64_t weights = element_count(weight.shape());
  const int64_t products = numbers_in(y) / n * (weights / y.dim(-1));  // Of the algebra's numbers.
  const int64_t flops = products * (n * n + n * std::max<int64_t>(1, n - 1));
  if (!bias) return note(kind, y, flops, weights);
  return note(kind, y + scope_.parameter("bias", {y.dim(-1)}, init::zeros()), flops + numbers_in(y),
              weights + y.dim(-1));
}

Value Layers::convolve(Value x, Value weight, int64_t stride, const ConvDetails& details,
                       bool is_depthwise) const {
  const int64_t span = (weight.dim(0) - 1) * details.dilation + 1;
  const Value y =
      conv2d(x, real_kernel(*algebra_, weight),
             {stride, padding_for(details.padding_mode.value_or(style.padding_mode), x, span, stride),
              details.dilation, is_depthwise ? width(x) : 1});
  return finish_linear(is_depthwise ? "depthwise" : "convolution", y, weight, details.bias);
}

Value Layers::conv(Value x, int64_t width, int64_t kernel, int64_t stride, const ConvDetails& details) const {
  const Value weight = this->kernel({kernel, kernel, this->width(x), width * components()}, false);
  return convolve(x, weight, stride, details, false);
}

Value Layers::depthwise(Value x, int64_t kernel, int64_t stride, const ConvDetails& details) const {
  return convolve(x, this->kernel({kernel, kernel, 1, x.dim(-1)}, true), stride, details, true);
}

Value Layers::dense(Value x, int64_t width, bool bias) const {
  x = flatten(x);
  const Value weight = kernel({this->width(x), width * components()}, false);
  return finish_linear("dense", matmul(x, real_kernel(*algebra_, weight)), weight, bias);
}

Value Layers::norm(Value x) const {
  const int64_t n = components();
  if (n == 1 || !options_->algebra.whitens.value_or(style.whitens))
    return note("batch norm", batch_norm(scope_, x, style.norm), 0, 2 * x.dim(-1));
  return note("whitening norm", whitening_norm(scope_, x, n, style.norm), 0, width(x) * n * (n + 3) / 2);
}

// Layers that treat each component alone.

Value Layers::activate(const Activation& activation, Value x) const {
  return note(activation.name, activation.apply(x),
              activation.flops ? std::optional(*activation.flops * numbers_in(x)) : std::nullopt);
}

Value Layers::add(Value a, Value b) const { return note("add", a + b, numbers_in(a)); }
Value Layers::multiply(Value a, Value b) const { return note("multiply", a * b, numbers_in(a)); }

Value Layers::max_pool(Value x, int64_t kernel, int64_t stride, PaddingMode padding_mode) const {
  const Value y = gradus::max_pool(x, {kernel, stride, padding_for(padding_mode, x, kernel, stride)});
  return note("max pool", y, numbers_in(y) * kernel * kernel);
}

Value Layers::avg_pool(Value x, int64_t kernel, int64_t stride, PaddingMode padding_mode) const {
  const Padding padding = padding_for(padding_mode, x, kernel, stride);
  Value y = gradus::avg_pool(x, {kernel, stride, padding});
  if (padding != Padding())
    y = y * constant(x.graph(), padding_correction(x, y, kernel, stride, padding.before));
  return note("average pool", y, numbers_in(y) * kernel * kernel);
}

Value Layers::global_pool(Value x) const {
  return note("global pool", mean(x, {1, 2}, {.keep_dims = true}), numbers_in(x));
}

Value Layers::dropout(Value x) const { return gradus::dropout(scope_, x, options_->dropout); }

Value Layers::drop_path(Value x, const Operand& share) const {
  if (options_->drop_path == 0 || share.number == 0) return x;
  return gradus::drop_path(scope_, x, share * constant(x.graph(), options_->drop_path));
}

// Widths that a search decides.

Value Layers::enter_part(Assembly::Part part, Value x, int64_t width) const {
  part.input = of_one_image(x);
  part.follows = x.is(assembly_->last_part);
  part.style = style;
  assembly_->last_part = part.build(*this, x, width);
  assembly_->parts.push_back(std::move(part));
  return assembly_->last_part;
}

Value Layers::searched(const std::string& name, Value x, const Widths& widths, const BuildPart& build) const {
  const Layers own = (*this)[name];
  const auto chosen = options_->widths.find(own.scope_.path());
  return own.enter_part({.name = own.scope_.path(), .widths = widths, .build = build}, x,
                        chosen == options_->widths.end() ? widths.most : chosen->second);
}

Value Layers::mask(Value x) const {
  const auto found = options_->masks.find(scope_.path());
  return found == options_->masks.end() ? x : x * found->second;
}

Value Layers::rest(Value x, const std::function<Value(const Layers&, Value)>& build) const {
  return enter_part(
      {.name = "head", .build = [build](const Layers& s, Value y, int64_t) { return build(s, y); }}, x, 0);
}

// Into the algebra and out of it.

Value Layers::enter_algebra(Value x) {
  const AlgebraOptions& wanted = options_->algebra;
  Layers real = (*this)["to_algebra"];
  real.style = keras_style();
  algebra_ = wanted.numbers;
  if (components() == 1) return x;
  if (wanted.entry == "joint") return pad_channels(x, 1, 0);
  if (wanted.entry == "grayscale")
    return concatenate(
        {sum(x * constant(x.graph(), {0.2989, 0.5870, 0.1140}), {-1}, {.keep_dims = true}), x});
  Values parts{x};
  const size_t penalised = assembly_->kernels.size();
  for (int a = 1; wanted.entry == "learned" && a < components(); ++a) {
    Value y = x;
    for (int i = 0; i < 2; ++i)
      y = real[a][i]["conv"].conv(real.relu(real[a][i]["bn"].norm(y)), x.dim(-1), 3);
    parts.push_back(y);
  }
  assembly_->kernels.resize(penalised);  // Those of a conversion never are.
  return interleave(parts, components());
}

Value Layers::begin(Value images) { return options_->algebra.in_body ? enter_algebra(images) : images; }

void Layers::end_block(std::initializer_list<Value*> live) {
  if (++blocks_ != options_->algebra.blocks) return;
  for (Value* x : live) *x = from_algebra(*algebra_, *x, options_->algebra.exit);
  algebra_ = algebras().data();
}

Value Layers::classify(Value features, const std::function<Value(const Layers&, Value)>& head) const {
  const AlgebraOptions& wanted = options_->algebra;
  Layers last = *this;
  if (!style.is_auxiliary) last.style.penalty = std::nullopt;
  Value x = dropout(features);
  if (!wanted.in_body) x = last.enter_algebra(x);
  if (!wanted.in_classifier) {
    x = from_algebra(*algebra_, x, wanted.exit);
    last.algebra_ = algebras().data();
  }
  ScopeTree& tree = ScopeTree::of(scope_);
  const auto body = std::ssize(tree.parameters);
  const Value logits = flatten(head(last, x));
  tree.head.parameters.insert(tree.head.parameters.end(), tree.parameters.begin() + body,
                              tree.parameters.end());
  tree.head.is_linear &= assembly_->layers.back().kind == "dense" &&
                         (last.components() == 1 || wanted.exit == "basic" || wanted.exit == "avg_pool");
  return from_algebra(*last.algebra_, logits, wanted.exit);
}

Value Layers::classify(Value features, const std::string& name, const Initializer& weight) const {
  return classify(flatten(features), [&](const Layers& s, Value x) {
    Layers layer = s[name];
    layer.style.weight = weight;
    layer.style.algebra_weight = std::nullopt;
    return layer.dense(x, options_->classes);
  });
}

}  // namespace gradus
