#include "formats/onnx/translate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/shape.h"
#include "formats/onnx/layers.h"
#include "ops/primitives.h"

namespace gradus::onnx {
namespace {

/// The name of a value in the model, to which it and all that it needs are added on first use.
std::string name_of(Builder& builder, Value value);

Error unsupported(Value value) {
  return error("ONNX export", "the model uses the op {}, with a result of {}, which cannot be written",
               node_of(value).op->name, to_string(value.type()))
      .fix("export with --format safetensors");
}

bool is_op(Value value, const OpDef& op) { return node_of(value).op == &op; }

bool is_number(Value value, double number) {
  return is_op(value, kConstant) && node_of(value).attribute.get<Tensor>() == Tensor(number);
}

// Shapes.

/// Whether NHWC and NCHW put the numbers of this shape in different orders.
bool order_matters(const Shape& shape) {
  return shape.size() == 4 && shape[3] != 1 && (shape[1] != 1 || shape[2] != 1);
}

/// From the name of x, which has the shape `from`, to that of x in another shape.
std::string reshaped(Builder& builder, std::string name, Value x, const Shape& from, const Shape& shape) {
  if (shape == from) return name;
  const auto transpose = [&](const Shape& order) {
    name = builder.add({.type = "Transpose", .inputs = {name}, .attributes = {{"perm", order}}, .source = x});
  };
  if (order_matters(from)) transpose({0, 2, 3, 1});
  if (shape.size() == 2 && !from.empty() && shape[0] == from[0])
    return builder.add({.type = "Flatten", .inputs = {name}, .source = x});
  Shape sizes = order_matters(shape) ? shape : channels_first(shape);
  std::ranges::replace(sizes, kBatch, -1);
  name =
      builder.add({.type = "Reshape", .inputs = {name, builder.add_integers("shape", sizes)}, .source = x});
  if (order_matters(shape)) transpose({0, 3, 1, 2});
  return name;
}

std::string write_view(Builder& builder, Value y) {
  return reshaped(builder, name_of(builder, input_of(y)), y, input_of(y).shape(), y.shape());
}

std::string write_transpose(Builder& builder, Value y) {
  const auto& axes = node_of(y).attribute.get<Axes>();
  Shape order;
  for (const int axis : axes) order.push_back(y.rank() == 4 ? std::array{0, 2, 3, 1}[axis] : axis);
  return builder.add({.type = "Transpose",
                      .inputs = {name_of(builder, input_of(y))},
                      .attributes = {{"perm", channels_first(order)}},
                      .source = y});
}

std::string write_slice(Builder& builder, Value y) {
  const auto& [starts, steps] = node_of(y).attribute.get<SliceSpec>();
  Shape ends;
  Shape axes;
  for (int axis = 0; axis < y.rank(); ++axis) {
    const int64_t end = y.dim(axis) == kBatch ? INT32_MAX : starts[axis] + y.dim(axis) * steps[axis];
    ends.push_back(end < 0 ? INT32_MIN : end);  // ONNX would count a small negative end from the back.
    axes.push_back(axis);
  }
  return builder.add(
      {.type = "Slice",
       .inputs = {name_of(builder, input_of(y)), builder.add_integers("starts", channels_first(starts)),
                  builder.add_integers("ends", channels_first(ends)), builder.add_integers("axes", axes),
                  builder.add_integers("steps", channels_first(steps))},
       .source = y});
}

/// Zeros around x, as a Pad. Channels that lie `step` apart get an axis of their own to be padded along.
std::string write_unslice(Builder& builder, Value y) {
  const Value x = input_of(y);
  const auto& [starts, steps] = node_of(y).attribute.get<SliceSpec>();
  const auto pad = [&](const std::string& name, Shape before, const Shape& after) {
    before.insert(before.end(), after.begin(), after.end());
    return builder.add({.type = "Pad", .inputs = {name, builder.add_integers("pads", before)}, .source = y});
  };
  if (steps == Shape(y.rank(), 1)) {
    Shape after;
    for (int axis = 0; axis < y.rank(); ++axis) after.push_back(y.dim(axis) - x.dim(axis) - starts[axis]);
    return pad(name_of(builder, x), channels_first(starts), channels_first(after));
  }
  const int64_t step = steps.back();
  Shape spread = x.shape();
  spread.back() *= step;
  if (spread != y.shape() || (y.rank() != 2 && y.rank() != 4)) throw unsupported(y);
  const auto reshape_to = [&](const std::string& name, Shape sizes, Value source) {
    sizes[0] = -1;
    return builder.add(
        {.type = "Reshape", .inputs = {name, builder.add_integers("shape", sizes)}, .source = source});
  };
  const int64_t pixels = y.rank() == 4 ? y.dim(1) * y.dim(2) : 1;
  const std::string apart = reshape_to(name_of(builder, x), {kBatch, x.dim(-1), 1, pixels}, x);
  return reshape_to(pad(apart, {0, 0, starts.back(), 0}, {0, 0, step - 1 - starts.back(), 0}),
                    channels_first(y.shape()), y);
}

/// The parts, if y is the sum of some that are padded so as to lie side by side up to channel `end`.
Values parts_side_by_side(Value y, int64_t end) {
  const Value last = is_op(y, kAdd) ? input_of(y, 1) : y;
  if (!is_op(last, kUnslice) || last.shape() != y.shape()) return {};
  const Value part = input_of(last);
  Shape widened = part.shape();
  widened.back() = y.dim(-1);
  SliceSpec expected{Shape(y.rank(), 0), Shape(y.rank(), 1)};
  const int64_t start = expected.start.back() = end - part.dim(-1);
  if (widened != y.shape() || node_of(last).attribute.get<SliceSpec>() != expected) return {};
  if (last.is(y)) return start == 0 ? Values{part} : Values{};
  Values parts = parts_side_by_side(input_of(y), start);
  if (!parts.empty()) parts.push_back(part);
  return parts;
}

// Element-wise ops.

/// An input of y, with axes that broadcast as they do in the graph.
std::string operand(Builder& builder, Value y, int input) {
  const Value x = input_of(y, input);
  if (builder.is_fixed(x)) return builder.add_fixed(x, y.rank());
  Shape shape = x.shape();
  if (y.rank() == 4) shape.insert(shape.begin(), 4 - shape.size(), 1);
  return reshaped(builder, name_of(builder, x), x, x.shape(), shape);
}

std::string write_elementwise(Builder& builder, Value y, const char* type) {
  Operation operation{.type = type, .source = y};
  for (int i = 0; i < std::ssize(node_of(y).inputs); ++i) operation.inputs.push_back(operand(builder, y, i));
  return builder.add(operation);
}

std::string write_add(Builder& builder, Value y) {
  const Values parts = y.rank() < 2 ? Values() : parts_side_by_side(y, y.dim(-1));
  // OpenCV takes Log(Add(Exp(x), z)) for a Softplus, whatever z is.
  const bool adds_exp = is_op(input_of(y, 0), kExp) || is_op(input_of(y, 1), kExp);
  if (parts.empty()) return write_elementwise(builder, y, adds_exp ? "Sum" : "Add");
  Operation operation{.type = "Concat", .attributes = {{"axis", y.rank() == 4 ? 1 : -1}}, .source = y};
  for (const Value part : parts) operation.inputs.push_back(name_of(builder, part));
  return builder.add(operation);
}

std::string write_square(Builder& builder, Value y) {
  const std::string x = operand(builder, y, 0);
  return builder.add({.type = "Mul", .inputs = {x, x}, .source = y});
}

std::string number(Builder& builder, double value) {
  return builder.add("number", constant_of(Element::float32, value));
}

std::string write_relu6(Builder& builder, Value y) {
  return builder.add({.type = "Clip",
                      .inputs = {operand(builder, y, 0), number(builder, 0), number(builder, 6)},
                      .source = y});
}

std::string write_expm1(Builder& builder, Value y) {
  const std::string power = builder.add({.type = "Exp", .inputs = {operand(builder, y, 0)}});
  return builder.add({.type = "Sub", .inputs = {power, number(builder, 1)}, .source = y});
}

std::string write_gelu(Builder& builder, Value y) {  // In the form that runtimes recognise.
  const std::string x = operand(builder, y, 0);
  const auto apply = [&](const char* type, std::vector<std::string> inputs) {
    return builder.add({.type = type, .inputs = std::move(inputs)});
  };
  const std::string error = apply("Erf", {apply("Div", {x, number(builder, std::numbers::sqrt2)})});
  const std::string twice = apply("Mul", {x, apply("Add", {error, number(builder, 1)})});
  return builder.add({.type = "Mul", .inputs = {twice, number(builder, 0.5)}, .source = y});
}

std::string write_comparison(Builder& builder, Value y) {
  const std::string holds = builder.add({.type = is_op(y, kLess) ? "Less" : "Equal",
                                         .inputs = {operand(builder, y, 0), operand(builder, y, 1)}});
  return builder.add({.type = "Where", .inputs = {holds, number(builder, 1), number(builder, 0)}});
}

std::string write_where(Builder& builder, Value y) {
  const std::string holds =
      builder.add({.type = "Greater", .inputs = {operand(builder, y, 0), number(builder, 0)}});
  return builder.add(
      {.type = "Where", .inputs = {holds, operand(builder, y, 1), operand(builder, y, 2)}, .source = y});
}

/// What is the same for all images stays one row, which later operators broadcast.
std::string write_broadcast(Builder& builder, Value y) {
  const Shape sizes = channels_first(bind_batch(y.shape(), 1));
  return builder.add({.type = "Expand",
                      .inputs = {operand(builder, y, 0), builder.add_integers("shape", sizes)},
                      .source = y});
}

/// x, if y is relu6(x + 3) / 6.
Value hard_sigmoid_input(Value y) {
  if (!is_op(y, kMultiply) || !is_number(input_of(y, 1), 1.0 / 6) || !is_op(input_of(y), kRelu6)) return {};
  const Value shifted = input_of(input_of(y));
  return is_op(shifted, kAdd) && is_number(input_of(shifted, 1), 3) ? input_of(shifted) : Value();
}

std::string write_multiply(Builder& builder, Value y) {
  if (const Value x = hard_sigmoid_input(y)) {
    // beta is left at its default of 0.5. Where it is spelled out, OpenCV takes any product with the result
    // for a HardSwish, and so misreads a squeeze-excite gate.
    return builder.add({.type = "HardSigmoid",
                        .inputs = {name_of(builder, x)},
                        .attributes = {{"alpha", 1.0F / 6}},
                        .source = y});
  }
  if (hard_sigmoid_input(input_of(y, 1)).is(input_of(y)))
    return builder.add({.type = "HardSwish", .inputs = {name_of(builder, input_of(y))}, .source = y});
  return write_elementwise(builder, y, "Mul");
}

// Reductions.

std::string write_reduction(Builder& builder, Value y, const char* type) {
  const Shape from = channels_first(input_of(y).shape());
  const Shape to = channels_first(y.shape());
  Shape axes;
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (from[axis] != to[axis]) axes.push_back(axis);
  }
  return builder.add({.type = type,
                      .inputs = {name_of(builder, input_of(y)), builder.add_integers("axes", axes)},
                      .source = y});
}

/// A mean over an image's pixels is a sum, perhaps reshaped, over their number.
std::string write_divide(Builder& builder, Value y) {
  const Value sum = is_op(input_of(y), kReshape) ? input_of(input_of(y)) : input_of(y);
  if (is_op(sum, kSum) && sum.rank() == 4) {
    const Value x = input_of(sum);
    if (sum.shape() == Shape{x.dim(0), 1, 1, x.dim(3)} &&
        is_number(input_of(y, 1), static_cast<double>(x.dim(1) * x.dim(2)))) {
      const std::string mean =
          builder.add({.type = "GlobalAveragePool", .inputs = {name_of(builder, x)}, .source = y});
      return reshaped(builder, mean, y, sum.shape(), y.shape());
    }
  }
  return write_elementwise(builder, y, "Div");
}

// Windows and products.

Shape pair_of(Size2d size) { return {size.height, size.width}; }

Attributes window(Size2d kernel, Size2d stride, const Padding& padding) {
  return {{"kernel_shape", pair_of(kernel)},
          {"strides", pair_of(stride)},
          {"pads",
           Shape{padding.before.height, padding.before.width, padding.after.height, padding.after.width}}};
}

std::string write_pool(Builder& builder, Value y) {
  const bool averages = is_op(y, kAvgPool);
  if (!averages && !input_of(y, 0).is(input_of(y, 1))) throw unsupported(y);
  const auto& [kernel, stride, padding] = node_of(y).attribute.get<PoolSpec>();
  std::string x = name_of(builder, input_of(y));
  // OpenCV 4 ignores count_include_pad, so zeros that count in an average are a Pad of their own.
  if (averages && padding != Padding()) {
    const auto& [before, after] = padding;
    const Shape pads{0, 0, before.height, before.width, 0, 0, after.height, after.width};
    x = builder.add(
        {.type = "Pad", .inputs = {x, builder.add_integers("pads", pads)}, .source = input_of(y)});
  }
  return builder.add({.type = averages ? "AveragePool" : "MaxPool",
                      .inputs = {x},
                      .attributes = window(kernel, stride, averages ? Padding() : padding),
                      .source = y});
}

std::string write_layer(Builder& builder, Value y, const Layer& layer) {
  Operation operation{
      .type = "Gemm", .inputs = {name_of(builder, layer.input)}, .source = y, .product = layer.product};
  if (is_op(layer.product, kConv)) {
    const auto& options = node_of(layer.product).attribute.get<ConvOptions>();
    const Value weight = input_of(layer.product, 1);
    operation.type = "Conv";
    operation.attributes = window({weight.dim(0), weight.dim(1)}, options.stride, options.padding);
    operation.attributes.insert({{"dilations", pair_of(options.dilation)}, {"group", options.groups}});
  } else {
    operation.attributes["transB"] = 1;
    if (layer.input.rank() == 4)
      operation.inputs = {
          builder.add({.type = "Flatten", .inputs = operation.inputs, .source = layer.input})};
    if (y.rank() == 3)  // Tokens become rows.
      operation.inputs = {
          reshaped(builder, operation.inputs[0], layer.input, layer.input.shape(), {-1, layer.input.dim(2)})};
  }
  operation.inputs.push_back(builder.add(layer.name() + ".weight", layer.weight(builder.weights())));
  operation.inputs.push_back(builder.add(layer.name() + ".bias", layer.bias(builder.weights())));
  const std::string name = builder.add(operation, layer.name());
  return y.rank() == 3 ? reshaped(builder, name, y, {-1, y.dim(2)}, y.shape()) : name;
}

/// For an operator that works along the last axes, and so needs them in the graph's order.
std::string write_channels_last(Builder& builder, Value y, Operation operation) {
  const auto reordered = [&](const std::string& name, Value x, const Shape& order) {
    return x.rank() != 4
               ? name
               : builder.add(
                     {.type = "Transpose", .inputs = {name}, .attributes = {{"perm", order}}, .source = x});
  };
  for (int i = 0; i < std::ssize(node_of(y).inputs); ++i)
    operation.inputs.push_back(reordered(name_of(builder, input_of(y, i)), input_of(y, i), {0, 2, 3, 1}));
  operation.source = y;
  return reordered(builder.add(operation), y, {0, 3, 1, 2});
}

std::string write_layer_norm(Builder& builder, Value y) {
  const auto epsilon = static_cast<float>(node_of(y).attribute.get<double>());
  return write_channels_last(
      builder, y, {.type = "LayerNormalization", .attributes = {{"axis", -1}, {"epsilon", epsilon}}});
}

std::string write_attention(Builder& builder, Value y) {
  const auto heads = node_of(y).attribute.get<int64_t>();
  const int64_t width = y.dim(2);
  const auto apply = [&](const char* type, std::vector<std::string> inputs, Attributes attributes = {}) {
    return builder.add({.type = type, .inputs = std::move(inputs), .attributes = std::move(attributes)});
  };
  const auto by_head = [&](int64_t part, const Shape& order) {
    const std::string tokens = apply(
        "Slice", {name_of(builder, input_of(y)), builder.add_integers("starts", {part * width}),
                  builder.add_integers("ends", {(part + 1) * width}), builder.add_integers("axes", {2})});
    const std::string shape = builder.add_integers("shape", {-1, y.dim(1), heads, width / heads});
    return apply("Transpose", {apply("Reshape", {tokens, shape})}, {{"perm", order}});
  };
  const double scale = std::sqrt(static_cast<double>(heads) / static_cast<double>(width));
  const std::string queries = apply("Mul", {by_head(0, {0, 2, 1, 3}), number(builder, scale)});
  const std::string weights =
      apply("Softmax", {apply("MatMul", {queries, by_head(1, {0, 2, 3, 1})})}, {{"axis", -1}});
  const std::string mixed = apply("MatMul", {weights, by_head(2, {0, 2, 1, 3})});
  return reshaped(builder, apply("Transpose", {mixed}, {{"perm", Shape{0, 2, 1, 3}}}), y, {}, y.shape());
}

std::string write_matmul(Builder& builder, Value y) {
  const auto [transpose_a, transpose_b] = node_of(y).attribute.get<MatmulSpec>();
  if (input_of(y).rank() > 2) {
    if (transpose_a || transpose_b) throw unsupported(y);
    return write_channels_last(builder, y, {.type = "MatMul"});
  }
  return builder.add({.type = "Gemm",
                      .inputs = {operand(builder, y, 0), operand(builder, y, 1)},
                      .attributes = {{"transA", transpose_a ? 1 : 0}, {"transB", transpose_b ? 1 : 0}},
                      .source = y});
}

/// Writes an op that no single operator stands for.
struct Writer {
  const OpDef* op;
  std::string (*write)(Builder& builder, Value y);
};

constexpr auto kWriters = std::to_array<Writer>({
    {&kAdd, write_add},
    {&kMultiply, write_multiply},
    {&kDivide, write_divide},
    {&kSquare, write_square},
    {&kRelu6, write_relu6},
    {&kExpm1, write_expm1},
    {&kLess, write_comparison},
    {&kEqual, write_comparison},
    {&kWhere, write_where},
    {&kBroadcast, write_broadcast},
    {&kReshape, write_view},
    {&kStopGradient, write_view},
    {&kTranspose, write_transpose},
    {&kSlice, write_slice},
    {&kUnslice, write_unslice},
    {&kAvgPool, write_pool},
    {&kPickAtMax, write_pool},
    {&kMatmul, write_matmul},
    {&kGelu, write_gelu},
    {&kLayerNorm, write_layer_norm},
    {&kAttention, write_attention},
});

std::string write_value(Builder& builder, Value y) {
  if (y.dtype() != f32) throw unsupported(y);
  if (builder.is_fixed(y)) return builder.add_fixed(y, y.rank());
  if (const std::optional<Layer> layer = Layer::ending_in(y, builder)) return write_layer(builder, y, *layer);
  const OpDef* op = node_of(y).op;
  if (op->onnx != nullptr)
    return (op->is_elementwise() ? write_elementwise : write_reduction)(builder, y, op->onnx);
  const auto* writer = std::ranges::find(kWriters, op, &Writer::op);
  if (writer == kWriters.end()) throw unsupported(y);
  return writer->write(builder, y);
}

std::string name_of(Builder& builder, Value value) {
  const int id = GraphData::id(value);
  if (!builder.names.contains(id)) builder.names.emplace(id, write_value(builder, value));
  return builder.names.at(id);
}

/// It stays outside the first convolution, whose padding is zeros of the normalised image.
std::string write_normalization(Builder& builder, Value images, const Normalization& normalization) {
  std::string name = builder.model.input.name;
  const auto apply = [&](const char* type, const char* called, const std::vector<float>& numbers,
                         float idle) {
    if (std::ranges::count(numbers, idle) == std::ssize(numbers)) return;
    const Tensor tensor = Tensor::of(numbers, {1, std::ssize(numbers), 1, 1});
    name = builder.add(
        {.type = type, .inputs = {name, builder.add(called, constant_of(Element::float32, tensor))}});
  };
  apply("Sub", "mean", normalization.mean, 0);
  apply("Div", "std", normalization.deviation, 1);
  if (builder.model.operations.empty()) {
    builder.model.input.source = images;
  } else {
    builder.model.operations.back().source = images;
  }
  return name;
}

}  // namespace

Model translate(Value images, Value logits, const Normalization& normalization, const Weights& weights,
                Value unfamiliarity) {
  Builder builder(images, unfamiliarity ? Values{logits, unfamiliarity} : Values{logits}, weights);
  Model& model = builder.model;
  model.input = {"image", channels_first(images.shape())};
  builder.names[GraphData::id(images)] = write_normalization(builder, images, normalization);
  const auto write_output = [&](const std::string& name, Value value) {
    const std::string result = name_of(builder, value);
    if (model.operations.empty() || model.operations.back().output != result)
      builder.add({.type = "Identity", .inputs = {result}, .source = value});
    model.operations.back().output = name;
    model.outputs.insert(model.outputs.begin(), {name, channels_first(value.shape())});
  };
  // The logits are the first output and the last operation, since runtimes take one or the other by default.
  if (unfamiliarity) write_output("unfamiliarity", unfamiliarity);
  for (Operation& operation : model.operations) {  // That branch stays in floats.
    if (operation.source && GraphData::id(operation.source) > GraphData::id(logits)) operation.source = {};
  }
  write_output("logits", logits);
  return std::move(model);
}

}  // namespace gradus::onnx
