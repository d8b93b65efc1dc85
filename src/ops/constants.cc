#include <cmath>
#include <numeric>

#include "gradus/init.h"
#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

/// start + i * step for each i below count.
Value progression(const Graph& graph, double start, double step, int64_t count, DType dtype) {
  const Tensor tensor({dtype, {count}});
  for (int64_t i = 0; i < count; ++i) {
    const double value = start + static_cast<double>(i) * step;
    if (dtype == f32) {
      tensor.values()[i] = static_cast<float>(value);
    } else {
      tensor.values<int32_t>()[i] = exact_i32("range", value);
    }
  }
  return constant(graph, tensor);
}

}  // namespace

const OpDef kIota{
    .name = "iota",
    .reference = [](const Evaluation& op) { std::iota(op.y.values.begin(), op.y.values.end(), 0.0); },
    .samples =
        [] {
          return Samples{{{{5, 3}}, [](const Values& x) { return x[0] * iota(x[0].graph(), {5, 1}); }}};
        }};

Value iota(const Graph& graph, const Shape& shape) {
  return GraphData::of(graph).add({.op = &kIota, .type = {f32, shape}});
}

Value constant(const Graph& graph, const Tensor& value) {
  return GraphData::of(graph).add(
      {.op = &kConstant, .type = value.type(), .attribute = Attribute::of(value.clone())});
}

Value constant(const Graph& graph, std::initializer_list<float> values) {
  return constant(graph, Tensor::of(values));
}

Value fill(const Graph& graph, const TensorType& type, double value) {
  check_shape("fill", type.shape);
  return broadcast_to(constant(graph, init::constant(value)({type.dtype, {}}, 0)), type.shape);
}

Value zeros(const Graph& graph, const TensorType& type) { return fill(graph, type, 0); }
Value ones(const Graph& graph, const TensorType& type) { return fill(graph, type, 1); }
Value zeros_like(Value x) { return zeros(x.graph(), x.type()); }
Value ones_like(Value x) { return ones(x.graph(), x.type()); }

Value linspace(const Graph& graph, double start, double stop, int64_t count) {
  if (count < 1) throw error("linspace", "the count is {}, but must be at least 1", count);
  return progression(graph, start, count == 1 ? 0 : (stop - start) / static_cast<double>(count - 1), count,
                     f32);
}

Value range(const Graph& graph, double start, double stop, double step, DType dtype) {
  const double count = std::ceil((stop - start) / step);
  if (std::isnan(count) || count < 1 || count > INT32_MAX) {
    throw error("range", "from {} to {} in steps of {} is empty or has no end", start, stop, step);
  }
  return progression(graph, start, step, static_cast<int64_t>(count), dtype);
}

}  // namespace gradus
