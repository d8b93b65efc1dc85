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
  const std::string greater_pair =
      op.text.region({"f32", "f32", "f32", "f32"}, [](Text& text, const std::vector<Ssa>& pairs) {
        const Ssa keeps = text.compare("GE", pairs[0], pairs[2]);
        return std::vector{text.each("select", {keeps, pairs[0], pairs[2]}),
                           text.each("select", {keeps, pairs[1], pairs[3]})};
      });
  const Ssa result{"", "f32", op.shape()};
  return op.text.op("reduce_window", {op.x[0], op.x[1], op.text.neutral("maximum"), op.text.neutral("add")},
                    {result, result}, window_of(spec), "(" + greater_pair + ")")[1];
}

/// Each pixel's number within its image.
Ssa pixel_numbers(Text& text, const Shape& images) {
  const Ssa numbers = text.op("iota", {}, "i32", {images[1] * images[2]}, "iota_dimension = 0 : i64");
  return text.broadcast(text.reshape(numbers, {images[1], images[2], 1}), images);
}

/// Returns the number of the pixel that holds each window's maximum. Of equal ones, the first wins.
Ssa argmax_of_windows(Text& text, const Ssa& x, const PoolSpec& spec, const Shape& shape) {
  const std::string better_pair =
      text.region({"f32", "i32", "f32", "i32"}, [](Text& inner, const std::vector<Ssa>& pairs) {
        const Ssa wins_tie = inner.each(
            "and", {inner.compare("EQ", pairs[0], pairs[2]), inner.compare("LT", pairs[1], pairs[3])});
        const Ssa keeps = inner.each("or", {inner.compare("GT", pairs[0], pairs[2]), wins_tie});
        return std::vector{inner.each("select", {keeps, pairs[0], pairs[2]}),
                           inner.each("select", {keeps, pairs[1], pairs[3]})};
      });
  return text.op("reduce_window",
                 {x, pixel_numbers(text, x.shape), text.neutral("maximum"),
                  text.number(std::numeric_limits<int32_t>::max(), "i32")},
                 {{"", "f32", shape}, {"", "i32", shape}}, window_of(spec), "(" + better_pair + ")")[1];
}

/// Each pixel collects from the few windows over it. Unlike a scatter, that fuses with its readers, and adds
/// in a fixed order.
Ssa place_at_max(const Lowering& op, const PoolSpec& spec) {
  Text& text = op.text;
  const Shape& y = op.x[1].shape;
  // The stride of a single window does not matter, and a long one needs fewer terms.
  const int64_t rows = y[1] == 1 ? spec.kernel.height : spec.stride.height;
  const int64_t columns = y[2] == 1 ? spec.kernel.width : spec.stride.width;
  const auto repeated = [&](const Ssa& windows) {
    const Ssa blocks = text.broadcast(text.reshape(windows, {y[0], y[1], 1, y[2], 1, y[3]}),
                                      {y[0], y[1], rows, y[2], columns, y[3]});
    return text.reshape(blocks, {y[0], y[1] * rows, y[2] * columns, y[3]});
  };
  const Ssa winners = repeated(argmax_of_windows(text, op.x[0], spec, y));
  const Ssa values = repeated(op.x[1]);
  const Ssa pixels = pixel_numbers(text, op.shape());
  const Ssa zeros = text.number(0, "f32", op.shape());
  Ssa sum = zeros;
  for (int64_t row = 0; row < spec.kernel.height; row += rows) {
    for (int64_t column = 0; column < spec.kernel.width; column += columns) {
      const Shape corner{0, row - spec.padding.before.height, column - spec.padding.before.width, 0};
      const auto shifted = [&](const Ssa& x) { return text.pad(x, corner, {1, 1, 1, 1}, op.shape()); };
      const Ssa won = text.compare("EQ", shifted(winners), pixels);
      sum = text.each("add", {sum, text.each("select", {won, shifted(values), zeros})});
    }
  }
  return sum;
}

}  // namespace

Ssa lower_pooling(const Lowering& op) {
  const auto& spec = op.node.attribute.get<PoolSpec>();
  if (op.node.op == &kAvgPool) return average(op, op.x[0], spec);
  if (op.node.op == &kAvgUnpool) return spread_average(op, spec);
  return op.node.op == &kPickAtMax ? pick_at_max(op, spec) : place_at_max(op, spec);
}

}  // namespace gradus::xla
