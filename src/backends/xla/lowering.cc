#include "backends/xla/lowering.h"

#include <algorithm>
#include <map>
#include <numbers>

#include "base/error.h"
#include "ops/all_reduce.h"
#include "ops/primitives.h"

namespace gradus::xla {
namespace {

/// A slice with rising positions, and the axes along which the real one runs backwards.
struct ForwardSlice {
  ForwardSlice(const SliceSpec& spec, const Shape& small) : start(spec.start), step(spec.step) {
    for (int64_t axis = 0; axis < std::ssize(small); ++axis) {
      if (step[axis] > 0) continue;
      start[axis] += (small[axis] - 1) * step[axis];
      step[axis] = -step[axis];
      reversed.push_back(axis);
    }
  }
  Shape start, step, reversed;
};

Ssa lower_slice(const Lowering& op) {
  const ForwardSlice slice(op.node.attribute.get<SliceSpec>(), op.shape());
  return op.text.reverse(op.text.slice(op.x[0], slice.start, slice.step, op.shape()), slice.reversed);
}

Ssa lower_unslice(const Lowering& op) {
  const ForwardSlice slice(op.node.attribute.get<SliceSpec>(), op.x[0].shape);
  return op.text.pad(op.text.reverse(op.x[0], slice.reversed), slice.start, slice.step, op.shape());
}

Ssa lower_transpose(const Lowering& op) {
  const auto& order = op.node.attribute.get<Axes>();
  return op.text.transpose(op.x[0], {order.begin(), order.end()});
}

Ssa lower_iota(const Lowering& op) {
  return op.text.reshape(
      op.text.op("iota", {}, "f32", {element_count(op.shape())}, "iota_dimension = 0 : i64"), op.shape());
}

Ssa lower_group_sum(const Lowering& op) {
  Text& text = op.text;
  const int64_t examples = op.shape()[0];
  const int64_t length = element_count(op.shape()) / examples;
  const int64_t asked = op.node.attribute.get<int64_t>();
  const int64_t group = asked > 0 ? std::min(asked, examples) : examples;
  const int64_t groups = ceil_div(examples, group);
  const Ssa rows =
      text.pad(text.reshape(op.x[0], {examples, length}), {0, 0}, {1, 1}, {groups * group, length});
  const Ssa sums = text.reduce("add", text.reshape(rows, {groups, group, length}), {groups, 1, length});
  const Ssa spread = text.reshape(text.broadcast(sums, {groups, group, length}), rows.shape);
  return text.reshape(text.slice(spread, {0, 0}, {1, 1}, {examples, length}), op.shape());
}

Ssa lower_all_reduce(const Lowering& op) {
  if (op.node.attribute.get<Exchange>().ranks->size() == 1) return op.x[0];
  throw error("xla back end", "cannot sum over several ranks");
}

Ssa lower_relu(const Lowering& op) { return op.text.each("maximum", {op.x[0], op.text.like(0, op.x[0])}); }

Ssa normal_cdf(Text& text, const Ssa& x) {
  const Ssa error =
      text.each("chlo.erf", {text.each("multiply", {x, text.like(1 / std::numbers::sqrt2, x)})});
  return text.each("multiply", {text.each("add", {error, text.like(1, x)}), text.like(0.5, x)});
}

Ssa lower_gelu_slope(const Lowering& op) {
  Text& text = op.text;
  const Ssa& x = op.x[0];
  const auto times = [&](const Ssa& y, double number) {
    return text.each("multiply", {y, text.like(number, y)});
  };
  const Ssa density = times(text.each("exponential", {times(text.each("multiply", {x, x}), -0.5)}),
                            std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return text.each("add", {normal_cdf(text, x), text.each("multiply", {x, density})});
}

Ssa lower_where(const Lowering& op) {
  return op.text.each("select", {op.text.compare("GT", op.x[0], op.text.like(0, op.x[0])), op.x[1], op.x[2]});
}

Ssa compared(const Lowering& op, std::string_view direction) {
  return op.text.convert(op.text.compare(direction, op.x[0], op.x[1]), "f32");
}

const std::map<const OpDef*, Ssa (*)(const Lowering&)> kOtherOps{
    {&kConstant, [](const Lowering& op) { return op.text.constant(op.node.attribute.get<Tensor>()); }},
    {&kIota, lower_iota},
    {&kKeyedUniform, lower_keyed_uniform},
    {&kLess, [](const Lowering& op) { return compared(op, "LT"); }},
    {&kEqual, [](const Lowering& op) { return compared(op, "EQ"); }},
    {&kWhere, lower_where},
    {&kSquare, [](const Lowering& op) { return op.text.each("multiply", {op.x[0], op.x[0]}); }},
    {&kGelu,
     [](const Lowering& op) { return op.text.each("multiply", {op.x[0], normal_cdf(op.text, op.x[0])}); }},
    {&kGeluSlope, lower_gelu_slope},
    {&kRelu, lower_relu},
    {&kRelu6,
     [](const Lowering& op) { return op.text.each("minimum", {lower_relu(op), op.text.like(6, op.x[0])}); }},
    {&kRoundToBf16,
     [](const Lowering& op) { return op.text.convert(op.text.convert(op.x[0], "bf16"), "f32"); }},
    {&kRoundToFp16,
     [](const Lowering& op) { return op.text.convert(op.text.convert(op.x[0], "f16"), "f32"); }},
    {&kToF32, [](const Lowering& op) { return op.text.convert(op.x[0], "f32"); }},
    {&kToI32, [](const Lowering& op) { return op.text.convert(op.x[0], "i32"); }},
    {&kBroadcast, [](const Lowering& op) { return op.x[0]; }},
    {&kTranspose, lower_transpose},
    {&kSlice, lower_slice},
    {&kUnslice, lower_unslice},
    {&kSum, [](const Lowering& op) { return op.text.reduce("add", op.x[0], op.shape()); }},
    {&kMax, [](const Lowering& op) { return op.text.reduce("maximum", op.x[0], op.shape()); }},
    {&kMatmul, lower_matmul},
    {&kConv, lower_convolution},
    {&kConvInputGradient, lower_convolution},
    {&kConvWeightGradient, lower_convolution},
    {&kAttention, lower_fused_attention},
    {&kAttentionGradient, lower_fused_attention},
    {&kAvgPool, lower_pooling},
    {&kAvgUnpool, lower_pooling},
    {&kPickAtMax, lower_pooling},
    {&kPlaceAtMax, lower_pooling},
    {&kGroupSum, lower_group_sum},
    {&kAllReduce, lower_all_reduce}};

}  // namespace

Ssa lower(const Lowering& op) {
  const OpDef* definition = op.node.op;
  if (definition->kind == OpKind::view) return op.text.reshape(op.x[0], op.shape());
  Lowering spread = op;
  if (definition->is_elementwise()) {
    for (Ssa& x : spread.x) x = op.text.broadcast(x, op.shape());
  }
  if (definition->stablehlo != nullptr) return op.text.each(definition->stablehlo, spread.x);
  if (const auto other = kOtherOps.find(definition); other != kOtherOps.end()) return other->second(spread);
  throw error("xla back end", "cannot print {}", definition->name);
}

}  // namespace gradus::xla
