#include <fmt/format.h>

#include <limits>

#include "backends/xla/lowering.h"
#include "ops/primitives.h"

namespace gradus::xla {
namespace {

std::string window_of(const PoolSpec& spec) {
  const auto& [before, after] = spec.padding;
  return fmt::format(
      "window_dimensions = {}, window_strides = {}, padding = dense<[[0, 0], [{}, {}], [{}, {}], [0, 0]]> : "
      "tensor<4x2xi64>",
      numbers({1, spec.kernel.height, spec.kernel.width, 1}),
      numbers({1, spec.stride.height, spec.stride.width, 1}), before.height, after.height, before.width,
      after.width);
}

Ssa fold_windows(const Lowering& op, std::string_view how, const Ssa& x, const PoolSpec& spec) {
  return op.text.op("reduce_window", {x, op.text.neutral(how)}, "f32", op.shape(), window_of(spec),
                    "(" + op.text.combiner(how) + ")");
}

Ssa average(const Lowering& op, const Ssa& x, const PoolSpec& spec) {
  const Ssa sums = fold_windows(op, "add", x, spec);
  return op.text.each(
      "divide", {sums, op.text.like(static_cast<double>(spec.kernel.height * spec.kernel.width), sums)});
}

/// Each pixel gets the mean of the windows over it: a pool of stride 1, on the windows spread out by theirs.
Ssa spread_average(const Lowering& op, const PoolSpec& spec) {
  const auto [height, width] = spec.kernel;
  const Shape& x = op.shape();
  const Ssa spread = op.text.pad(
      op.x[0], {0, height - 1 - spec.padding.before.height, width - 1 - spec.padding.before.width, 0},
      {1, spec.stride.height, spec.stride.width, 1}, {x[0], x[1] + height - 1, x[2] + width - 1, x[3]});
  return average(op, spread, {spec.kernel, 1, 0});
}

Ssa pick_at_max(const Lowering& op, const PoolSpec& spec) {
  if (op.x[0].name == op.x[1].name) return fold_windows(op, "maximum", op.x[0], spec);
  const std::string greater_pair = op.text.region(4, [](Text& text, const std::vector<Ssa>& pairs) {
    const Ssa keeps = text.compare("GE", pairs[0], pairs[2]);
    return std::vector{text.each("select", {keeps, pairs[0], pairs[2]}),
                       text.each("select", {keeps, pairs[1], pairs[3]})};
  });
  const Ssa result{"", "f32", op.shape()};
  return op.text.op("reduce_window", {op.x[0], op.x[1], op.text.neutral("maximum"), op.text.neutral("add")},
                    {result, result}, window_of(spec), "(" + greater_pair + ")");
}

Ssa place_at_max(const Lowering& op, const PoolSpec& spec) {
  const std::string keeps_first = op.text.region(2, [](Text& text, const std::vector<Ssa>& pair) {
    return std::vector{text.compare("GE", pair[0], pair[1])};
  });
  // The op's own padding can win a window.
  const auto& [before, after] = spec.padding;
  const Shape& x = op.shape();
  const Shape corner{0, before.height, before.width, 0};
  const Shape steps{1, 1, 1, 1};
  const Ssa padded =
      op.text.pad(op.x[0], corner, steps,
                  {x[0], x[1] + before.height + after.height, x[2] + before.width + after.width, x[3]},
                  -std::numeric_limits<double>::infinity());
  const Ssa placed = op.text.op("select_and_scatter", {padded, op.x[1], op.text.neutral("add")}, "f32",
                                padded.shape, window_of({spec.kernel, spec.stride, 0}),
                                fmt::format("({}, {})", keeps_first, op.text.combiner("add")));
  return op.text.slice(placed, corner, steps, x);
}

}  // namespace

Ssa lower_pooling(const Lowering& op) {
  const auto& spec = op.node.attribute.get<PoolSpec>();
  if (op.node.op == &kAvgPool) return average(op, op.x[0], spec);
  if (op.node.op == &kAvgUnpool) return spread_average(op, spec);
  return op.node.op == &kPickAtMax ? pick_at_max(op, spec) : place_at_max(op, spec);
}

}  // namespace gradus::xla
