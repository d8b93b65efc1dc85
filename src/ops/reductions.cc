#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

template <class Combine>
void fold(const Evaluation& op, double start, Combine combine) {
  std::ranges::fill(op.y.values, start);
  const Shape strides = broadcast_strides(op.y.shape, op.x().shape);
  for (int64_t i = 0; i < op.x().size(); ++i) {
    double& y = op.y.values[strided_offset(i, op.x().shape, strides)];
    y = combine(y, op.x().values[i]);
  }
}

template <Value (*kBuild)(const Input&, const Axes&, ReduceOptions)>
Samples over_axes() {
  Samples samples;
  for (const Axes& axes : {Axes{}, {0}, {-1}, {1, 2}, {0, 2}, {1, 3}, {0, 1, 2}}) {
    samples.push_back({{{2, 3, 5, 7}}, [=](const Values& x) { return kBuild(x[0], axes, {}); }});
  }
  samples.push_back({{{1, 131}}, [](const Values& x) { return kBuild(x[0], {1}, {.keep_dims = true}); }});
  return samples;
}

/// The input's shape split in two: what a reduction keeps, with ones for the rest, and what it folds.
struct Split {
  Shape kept, squeezed, folded;
};

Split split_axes(const OpCall& call, const Input& x, const Axes& axes) {
  call.expect_f32();
  std::vector<bool> folds(x.rank(), axes.empty());
  for (const int axis : axes) {
    if (folds[call.axis(axis)]) throw call.error("axis {} is named twice", axis);
    folds[call.axis(axis)] = true;
  }
  Split split;
  for (int axis = 0; axis < x.rank(); ++axis) {
    split.kept.push_back(folds[axis] ? 1 : x.dim(axis));
    (folds[axis] ? split.folded : split.squeezed).push_back(x.dim(axis));
  }
  return split;
}

Value reduce(const OpDef& op, const Input& x, const Axes& axes, ReduceOptions options) {
  const OpCall call(op.name, x);
  const Split split = split_axes(call, x, axes);
  const Value kept = split.kept == x.shape() ? Value(x) : call.add(op, {f32, split.kept});
  return options.keep_dims ? kept : reshape(kept, split.squeezed);
}

}  // namespace

const OpDef kSum{.name = "sum",
                 .kind = OpKind::reduction,
                 .gradient = [](const Backward& op) { return broadcast_to(op.dy, op.x().shape()); },
                 .reference = [](const Evaluation& op) { fold(op, 0, std::plus()); },
                 .samples = over_axes<sum>,
                 .onnx = "ReduceSum"};

const OpDef kMax{.name = "max",
                 .kind = OpKind::reduction,
                 .gradient =
                     [](const Backward& op) {  // Ties share it.
                       const Value won = equal(op.x(), op.y);
                       return won * (op.dy / sum_to(won, op.y.shape()));
                     },
                 .reference =
                     [](const Evaluation& op) {
                       fold(op, -std::numeric_limits<double>::infinity(),
                            [](double a, double b) { return a < b || std::isnan(b) ? b : a; });
                     },
                 .samples = over_axes<max>,
                 .onnx = "ReduceMax"};

Value sum(const Input& x, const Axes& axes, ReduceOptions options) { return reduce(kSum, x, axes, options); }
Value max(const Input& x, const Axes& axes, ReduceOptions options) { return reduce(kMax, x, axes, options); }
Value min(const Input& x, const Axes& axes, ReduceOptions options) {
  return -max({-x, x.place}, axes, options);
}

Value mean(const Input& x, const Axes& axes, ReduceOptions options) {
  const Shape folded = split_axes(OpCall("mean", x), x, axes).folded;
  Value count = constant(x.graph(), static_cast<double>(element_count(bind_batch(folded, 1))));
  for (const int64_t size : folded) {
    if (size == kBatch) count = count * sum(ones(x.graph(), {f32, {kBatch}}));
  }
  return sum(x, axes, options) / count;
}

Value argmax(const Input& x) {
  const OpCall call("argmax", x);
  call.expect_f32();
  call.expect_rank_from(0, 1);
  call.expect_fixed(0, x.rank() - 1);
  const Value is_max = equal(x, max(x, {-1}, {.keep_dims = true}));
  return cast(min(where(is_max, iota(x.graph(), {x.dim(-1)}), static_cast<double>(x.dim(-1))), {-1}), i32);
}

Value sum_to(Value x, const Shape& shape) {
  Shape kept = shape;
  kept.insert(kept.begin(), x.shape().size() - shape.size(), 1);
  return reshape(kept == x.shape() ? x : add_node(kSum, {x}, {f32, kept}), shape);
}

}  // namespace gradus
