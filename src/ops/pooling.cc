#include <cmath>

#include "ops/primitives.h"
#include "ops/window.h"

namespace gradus {
namespace {

Window window_of(const PoolSpec& spec) { return {spec.kernel, spec.stride, spec.padding}; }

/// Calls visit(position in the large image, position in the small one) for each element of each window.
template <class Visit>
void for_each_pair(const Evaluation& op, const Shape& large, const Shape& small, Visit visit) {
  window_of(op.attribute<PoolSpec>()).for_each_tap(large, small, [&](int64_t from, int64_t, int64_t to) {
    for (int64_t c = 0; c < large[3]; ++c) visit(from * large[3] + c, to * large[3] + c);
  });
}

double area(const Evaluation& op) {
  const Size2d kernel = op.attribute<PoolSpec>().kernel;
  return static_cast<double>(kernel.height * kernel.width);
}

/// For each window, the position of the first maximum of x(0), or of its last NaN.
std::vector<int64_t> winners(const Evaluation& op, const Shape& small) {
  const std::vector<double>& x = op.x(0).values;
  std::vector<int64_t> best(element_count(small), -1);
  for_each_pair(op, op.x(0).shape, small, [&](int64_t from, int64_t to) {
    if (best[to] < 0 || x[from] > x[best[to]] || std::isnan(x[from])) best[to] = from;
  });
  return best;
}

/// Each op here is linear in its last input, and its gradient is its transpose.
Value transposed(const OpDef& transpose, const Backward& op) {
  const bool guided = op.node.inputs.size() == 2;
  if (guided && op.wanted == 0) return {};
  return add_node(transpose, guided ? Values{op.x(0), op.dy} : Values{op.dy}, op.x(op.wanted).type(),
                  op.node.attribute);
}

template <Value (*kBuild)(const Input&, const PoolOptions&)>
Samples pools() {
  const auto sample = [](const Shape& shape, const PoolOptions& options) {
    return Sample{{shape}, [=](const Values& x) { return kBuild(x[0], options); }};
  };
  return {sample({2, 4, 6, 16}, {}), sample({2, 7, 5, 3}, {}), sample({1, 1, 1, 1}, {.kernel = 1}),
          sample({2, 7, 6, 19}, {.kernel = 3, .stride = 2, .padding = 1}),
          sample({1, 5, 9, 5},
                 {.kernel = {3, 2}, .stride = Size2d(1, 3), .padding = {Size2d(0, 1), Size2d(2, 0)}})};
}

Value pool(const OpDef& op, const OpCall& call, Value x, const PoolOptions& options) {
  call.expect_f32();
  call.expect_axes(0, "N, H, W, C");
  call.expect_fixed(0, 1);
  const PoolSpec spec{options.kernel, options.stride.value_or(options.kernel), options.padding};
  const Shape shape = window_of(spec).output_shape(call, x, x.dim(3));
  for (const Size2d side : {spec.padding.before, spec.padding.after}) {
    if (side.height >= spec.kernel.height || side.width >= spec.kernel.width) {
      throw call.error("a window would hold padding alone").fix("make the padding smaller than the kernel");
    }
  }
  return call.add(op, {f32, shape}, Attribute::of(spec));
}

}  // namespace

const OpDef kAvgPool{.name = "avg_pool",
                     .batching = batched<1>,
                     .gradient = [](const Backward& op) { return transposed(kAvgUnpool, op); },
                     .reference =
                         [](const Evaluation& op) {
                           for_each_pair(op, op.x().shape, op.y.shape, [&](auto large, auto small) {
                             op.y.values[small] += op.x().values[large] / area(op);
                           });
                         },
                     .samples = pools<avg_pool>};

const OpDef kAvgUnpool{.name = "avg_unpool",
                       .batching = batched<1>,
                       .gradient = [](const Backward& op) { return transposed(kAvgPool, op); },
                       .reference =
                           [](const Evaluation& op) {
                             for_each_pair(op, op.y.shape, op.x().shape, [&](auto large, auto small) {
                               op.y.values[large] += op.x().values[small] / area(op);
                             });
                           },
                       .samples = pools<avg_pool>};

const OpDef kPickAtMax{// From each window, x(1) where x(0) is greatest.
                       .name = "pick_at_max",
                       .batching = batched<2>,
                       .gradient = [](const Backward& op) { return transposed(kPlaceAtMax, op); },
                       .reference =
                           [](const Evaluation& op) {
                             const std::vector<int64_t> best = winners(op, op.y.shape);
                             for (int64_t i = 0; i < op.y.size(); ++i)
                               op.y.values[i] = op.x(1).values[best[i]];
                           },
                       .samples = pools<max_pool>};

const OpDef kPlaceAtMax{// Adds each element of x(1) where x(0) is greatest in its window.
                        .name = "place_at_max",
                        .batching = batched<2>,
                        .gradient = [](const Backward& op) { return transposed(kPickAtMax, op); },
                        .reference =
                            [](const Evaluation& op) {
                              const std::vector<int64_t> best = winners(op, op.x(1).shape);
                              for (int64_t i = 0; i < op.x(1).size(); ++i)
                                op.y.values[best[i]] += op.x(1).values[i];
                            },
                        .samples = pools<max_pool>};

Value avg_pool(const Input& x, const PoolOptions& options) {
  return pool(kAvgPool, OpCall("avg_pool", x), x, options);
}

Value max_pool(const Input& x, const PoolOptions& options) {
  return pool(kPickAtMax, OpCall("max_pool", x.place, {x, x}), x, options);
}

Value global_avg_pool(const Input& x) {
  OpCall("global_avg_pool", x).expect_axes(0, "N, H, W, C");
  return mean(x, {1, 2});
}

}  // namespace gradus
