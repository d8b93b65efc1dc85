#include <algorithm>
#include <numeric>

#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

void gather(const Evaluation& op, const Placement& from) {
  for (int64_t i = 0; i < op.y.size(); ++i) {
    op.y.values[i] = op.x().values[from.first + strided_offset(i, op.y.shape, from.strides)];
  }
}

/// A slice and an unslice are each other's gradient.
Value sliced_back(const OpDef& inverse, const Backward& op) {
  return add_node(inverse, {op.dy}, op.x().type(), op.node.attribute);
}

struct Span {
  int64_t start, count;
};

/// Python's rule: positions count from the end if negative, and are then clamped.
Span resolve(const Range& range, int64_t size) {
  const bool forward = range.step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = forward ? size : size - 1;
  const auto position = [&](std::optional<int64_t> given, int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, low, high) : otherwise;
  };
  const int64_t start = position(range.start, forward ? low : high);
  const int64_t distance = (position(range.stop, forward ? high : low) - start) * (forward ? 1 : -1);
  return {start, distance <= 0 ? 0 : 1 + std::abs((distance - 1) / range.step)};
}

}  // namespace

const OpDef kReshape{
    .name = "reshape",
    .kind = OpKind::view,
    .gradient = [](const Backward& op) { return reshape(op.dy, op.x().shape()); },
    .reference = [](const Evaluation& op) { op.y.values = op.x().values; },
    .samples = [] { return Samples{{{{2, 3, 5}}, [](const Values& x) { return reshape(x[0], {5, -1}); }}}; }};

const OpDef kBroadcast{
    .name = "broadcast_to",
    .kind = OpKind::arithmetic,
    .gradient = [](const Backward& op) { return op.dy; },
    .reference = [](const Evaluation& op) { gather(op, {0, broadcast_strides(op.x().shape, op.y.shape)}); },
    .samples =
        [] {
          const auto build = [](const Values& x) { return broadcast_to(x[0], {2, 3, 5}); };
          return Samples{{{{}}, build}, {{{3, 1}}, build}, {{{2, 1, 5}}, build}};
        }};

const OpDef kTranspose{
    .name = "transpose",
    .batching = [](const Node& node) { return Batching{node.attribute.get<Axes>()[0] == 0 ? 1 : 0}; },
    .gradient =
        [](const Backward& op) {
          const auto& order = op.attribute<Axes>();
          Axes inverse(order.size());
          for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
          return transpose(op.dy, inverse);
        },
    .reference =
        [](const Evaluation& op) { gather(op, place_transpose(op.x().shape, op.attribute<Axes>())); },
    .samples =
        [] {
          return Samples{{{{19, 7}}, [](const Values& x) { return transpose(x[0], {1, 0}); }},
                         {{{2, 3, 5, 7}}, [](const Values& x) { return transpose(x[0], {0, -1, 1, 2}); }},
                         {{{2, 3, 5}}, [](const Values& x) { return transpose(x[0], {1, 0, 2}); }}};
        }};

const OpDef kSlice{
    .name = "slice",
    .batching =
        [](const Node& node) {
          const auto& spec = node.attribute.get<SliceSpec>();
          return Batching{spec.start[0] == 0 && spec.step[0] == 1 ? 1 : 0};
        },
    .gradient = [](const Backward& op) { return sliced_back(kUnslice, op); },
    .reference =
        [](const Evaluation& op) { gather(op, place_slice(op.x().shape, op.attribute<SliceSpec>())); },
    .samples =
        [] {
          return Samples{
              {{{23}}, [](const Values& x) { return slice(x[0], {{.stop = 3}}); }},
              {{{3, 7, 5}}, [](const Values& x) { return slice(x[0], {{}, {1, -1, 2}}); }},
              {{{4, 19}}, [](const Values& x) { return slice(x[0], {{.start = -3}, {.step = -2}}); }}};
        }};

const OpDef kUnslice{// Zeros, with x where a slice would take it from.
                     .name = "unslice",
                     .batching = kSlice.batching,
                     .gradient = [](const Backward& op) { return sliced_back(kSlice, op); },
                     .reference =
                         [](const Evaluation& op) {
                           const Placement to = place_slice(op.y.shape, op.attribute<SliceSpec>());
                           for (int64_t i = 0; i < op.x().size(); ++i) {
                             op.y.values[to.first + strided_offset(i, op.x().shape, to.strides)] =
                                 op.x().values[i];
                           }
                         },
                     .samples = kSlice.samples};

Placement place_slice(const Shape& large, const SliceSpec& spec) {
  Placement placement{0, strides_of(large)};
  for (size_t axis = 0; axis < large.size(); ++axis) {
    placement.first += spec.start[axis] * placement.strides[axis];
    placement.strides[axis] *= spec.step[axis];
  }
  return placement;
}

Placement place_transpose(const Shape& input, const Axes& order) {
  const Shape strides = strides_of(input);
  Placement placement;
  for (const int axis : order) placement.strides.push_back(strides[axis]);
  return placement;
}

Value reshape(const Input& x, const Shape& shape) {
  const OpCall call("reshape", x);
  Shape target = shape;
  const auto rest = std::ranges::find(target, -1);
  if (rest != target.end()) *rest = 1;
  check_shape(call.place(), target);
  const int64_t count = element_count(bind_batch(x.shape(), 1));
  const auto missing_batch = std::ranges::count(x.shape(), kBatch) - std::ranges::count(target, kBatch);
  if (rest != target.end())
    *rest = missing_batch == 1 ? kBatch : count / element_count(bind_batch(target, 1));
  if (element_count(bind_batch(target, 1)) != count ||
      std::ranges::count(target, kBatch) != std::ranges::count(x.shape(), kBatch)) {
    throw call.error("{} cannot become {}", describe(x), to_string(shape))
        .fix("keep the number of elements, and keep an open batch as an axis of its own");
  }
  if (target == x.shape()) return x;
  return call.add(kReshape, {x.dtype(), target});
}

Value flatten(const Input& x) {
  OpCall("flatten", x).expect_rank_from(0, 1);
  return reshape(x, {x.dim(0), -1});
}

Value broadcast_to(const Input& x, const Shape& shape) {
  const OpCall call("broadcast_to", x);
  if (broadcast(x.shape(), shape) != shape)
    throw call.error("{} cannot become {}", describe(x), to_string(shape));
  if (shape == x.shape()) return x;
  return call.add(kBroadcast, {x.dtype(), shape});
}

Value transpose(const Input& x, const Axes& order) {
  const OpCall call("transpose", x);
  Axes axes;
  Shape shape;
  for (const int axis : order) {
    axes.push_back(call.axis(axis));
    shape.push_back(x.dim(axis));
  }
  Axes all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(axes, all)) {
    throw call.error("the order must name each axis of {} once", describe(x));
  }
  if (axes == all) return x;
  return call.add(kTranspose, {x.dtype(), shape}, Attribute::of(axes));
}

Value slice(const Input& x, const std::vector<Range>& ranges) {
  const OpCall call("slice", x);
  call.expect_rank_from(0, static_cast<int>(ranges.size()));
  Shape shape = x.shape();
  SliceSpec spec{Shape(shape.size(), 0), Shape(shape.size(), 1)};
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const Range& range = ranges[axis];
    if (range.start.value_or(0) == 0 && !range.stop && range.step == 1) continue;
    if (shape[axis] == kBatch) {
      throw call.error("axis {} of {} is the open batch", axis, describe(x))
          .fix("give the placeholder a fixed size");
    }
    const Span span = range.step == 0 ? Span{} : resolve(range, shape[axis]);
    if (span.count == 0) throw call.error("the range for axis {} of {} is empty", axis, describe(x));
    spec.start[axis] = span.start;
    spec.step[axis] = span.count == 1 ? 1 : range.step;
    shape[axis] = span.count;
  }
  if (ranges.empty()) return x;
  return call.add(kSlice, {x.dtype(), shape}, Attribute::of(spec));
}

}  // namespace gradus
