#include "backends/xla/text.h"

#include <fmt/ranges.h>

#include <bit>
#include <limits>
#include <numeric>
#include <ranges>

namespace gradus::xla {

std::string Ssa::type() const {
  return fmt::format("tensor<{}{}{}>", fmt::join(shape, "x"), shape.empty() ? "" : "x", element);
}

std::string numbers(const Shape& values) {
  return fmt::format("array<i64{}{}>", values.empty() ? "" : ": ", fmt::join(values, ", "));
}

std::string spread(const Ssa& x, bool by_rows) {
  std::vector<std::string_view> axes(x.shape.size(), "{}");
  if (by_rows) axes[0] = R"({"all"})";
  return fmt::format("<@devices, [{}]>", fmt::join(axes, ", "));
}

std::string_view element_of(DType dtype) { return dtype == f32 ? "f32" : "i32"; }

std::string names_in(const std::vector<Ssa>& values) {
  return fmt::to_string(fmt::join(values | std::views::transform(&Ssa::name), ", "));
}

std::string types_in(const std::vector<Ssa>& values) {
  return fmt::to_string(fmt::join(values | std::views::transform(&Ssa::type), ", "));
}

Ssa Text::op(std::string_view name, const std::vector<Ssa>& inputs, std::string_view element, Shape shape,
             std::string_view attributes, std::string_view regions) {
  return op(name, inputs, {Ssa{"", element, std::move(shape)}}, attributes, regions)[0];
}

std::vector<Ssa> Text::op(std::string_view name, const std::vector<Ssa>& inputs,
                          const std::vector<Ssa>& results, std::string_view attributes,
                          std::string_view regions) {
  const std::string definition =
      fmt::format(R"("{}{}"({}) {} {{{}}} : ({}) -> ({}))", name.starts_with("chlo.") ? "" : "stablehlo.",
                  name, names_in(inputs), regions, attributes, types_in(inputs), types_in(results));
  return define(results, definition);
}

std::vector<Ssa> Text::define(const std::vector<Ssa>& results, const std::string& definition) {
  const auto [known, is_new] = defined_.try_emplace(definition, results);
  if (!is_new) return known->second;
  for (Ssa& result : known->second) result.name = new_name();
  body_ += fmt::format("  {} = {}\n", names_in(known->second), definition);
  return known->second;
}

Ssa Text::each(std::string_view name, const std::vector<Ssa>& inputs, std::string_view attributes) {
  return op(name, inputs, inputs.back().element, inputs.back().shape, attributes);
}

Ssa Text::constant(const Tensor& value) {
  const Ssa like{"", element_of(value.type().dtype), value.shape()};
  const auto bytes =
      value.bytes() | std::views::transform([](std::byte byte) { return static_cast<int>(byte); });
  return op("constant", {}, like.element, like.shape,
            fmt::format("value = dense<\"0x{:02X}\"> : {}", fmt::join(bytes, ""), like.type()));
}

Ssa Text::number(double value, std::string_view element, const Shape& shape) {
  if (element.ends_with("f16")) return broadcast(convert(number(value, "f32"), element), shape);
  const std::string literal =
      element == "f32" ? fmt::format("0x{:08X}", std::bit_cast<uint32_t>(static_cast<float>(value)))
                       : std::to_string(static_cast<int64_t>(value));
  return broadcast(
      op("constant", {}, element, {}, fmt::format("value = dense<{}> : tensor<{}>", literal, element)),
      shape);
}

Ssa Text::compare(std::string_view direction, const Ssa& a, const Ssa& b) {
  return op("compare", {a, b}, "i1", a.shape,
            fmt::format("comparison_direction = #stablehlo<comparison_direction {}>", direction));
}

Ssa Text::convert(const Ssa& x, std::string_view element) {
  return x.element == element ? x : op("convert", {x}, element, x.shape);
}

Ssa Text::reshape(const Ssa& x, const Shape& shape) {
  return x.shape == shape ? x : op("reshape", {x}, x.element, shape);
}

Ssa Text::broadcast(const Ssa& x, const Shape& shape) {
  if (x.shape == shape) return x;
  Shape axes(x.shape.size());
  std::iota(axes.begin(), axes.end(), std::ssize(shape) - std::ssize(axes));
  return op("broadcast_in_dim", {x}, x.element, shape, "broadcast_dimensions = " + numbers(axes));
}

Ssa Text::transpose(const Ssa& x, const Shape& order) {
  Shape shape;
  for (const int64_t axis : order) shape.push_back(x.shape[axis]);
  return op("transpose", {x}, x.element, shape, "permutation = " + numbers(order));
}

Ssa Text::reverse(const Ssa& x, const Shape& axes) {
  return axes.empty() ? x : each("reverse", {x}, "dimensions = " + numbers(axes));
}

Ssa Text::slice(const Ssa& x, const Shape& start, const Shape& step, const Shape& shape) {
  if (x.shape == shape) return x;
  Shape limit;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    limit.push_back(start[axis] + (shape[axis] - 1) * step[axis] + 1);
  return op("slice", {x}, x.element, shape,
            fmt::format("start_indices = {}, limit_indices = {}, strides = {}", numbers(start),
                        numbers(limit), numbers(step)));
}

Ssa Text::pad(const Ssa& x, const Shape& start, const Shape& step, const Shape& shape, double filler) {
  Shape after;
  Shape between;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    after.push_back(shape[axis] - start[axis] - (x.shape[axis] - 1) * step[axis] - 1);
    between.push_back(step[axis] - 1);
  }
  return op("pad", {x, number(filler, x.element)}, x.element, shape,
            fmt::format("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}",
                        numbers(start), numbers(after), numbers(between)));
}

Ssa Text::reduce(std::string_view how, const Ssa& x, const Shape& shape) {
  Shape axes;
  Shape kept;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    shape[axis] == 1 ? axes.push_back(axis) : kept.push_back(shape[axis]);
  return reshape(op("reduce", {x, neutral(how)}, "f32", kept, "dimensions = " + numbers(axes),
                    "(" + combiner(how) + ")"),
                 shape);
}

Ssa Text::neutral(std::string_view how) {
  return number(how == "add" ? 0 : -std::numeric_limits<double>::infinity(), "f32");
}

std::string Text::combiner(std::string_view how) {
  return region({"f32", "f32"},
                [&](Text& text, const std::vector<Ssa>& pair) { return std::vector{text.each(how, pair)}; });
}

std::string Text::as_module(const std::vector<std::string>& arguments,
                            const std::vector<Ssa>& results) const {
  std::vector<std::string> returned;
  returned.reserve(results.size());
  for (const Ssa& result : results) {
    returned.push_back(
        result.type() +
        (devices_ > 1 ? fmt::format(" {{sdy.sharding = #sdy.sharding{}}}", spread(result, false)) : ""));
  }
  return fmt::format(
      "module @gradus {{\n{}func.func @main({}) -> ({}) {{\n{}  \"func.return\"({}) : ({}) -> ()\n}}\n}}\n",
      devices_ > 1 ? fmt::format("sdy.mesh @devices = <[\"all\"={}]>\n", devices_) : "",
      fmt::join(arguments, ", "), fmt::join(returned, ", "), body_, names_in(results), types_in(results));
}

Ssa Text::share_rows(const Ssa& x) {
  return define({x}, fmt::format("sdy.sharding_constraint {} {} : {}", x.name, spread(x, true), x.type()))[0];
}

std::vector<Ssa> Text::on_each_device(std::vector<Ssa> inputs, const OnShard& build) {
  if (devices_ == 1) return build(*this, inputs);
  Text inner;
  inner.prefix_ = prefix_ + "r";
  std::vector<Ssa> shards;
  for (Ssa& input : inputs) {
    Shape shape = input.shape;
    shape[0] = ceil_div(shape[0], devices_) * devices_;
    if (shape != input.shape) input = pad(input, Shape(shape.size(), 0), Shape(shape.size(), 1), shape);
    shape[0] /= devices_;
    shards.push_back({inner.new_name(), input.element, shape});
  }
  const std::vector<Ssa> parts = build(inner, shards);
  std::vector<Ssa> results = parts;
  for (Ssa& result : results) result.shape[0] *= devices_;
  const auto by_rows = std::views::transform([](const Ssa& x) { return spread(x, true); });
  return define(
      results,
      fmt::format("sdy.manual_computation({}) in_shardings=[{}] out_shardings=[{}] manual_axes={{\"all\"}} "
                  "({}) {{\n{}  sdy.return {} : {}\n  }} : ({}) -> ({})",
                  names_in(inputs), fmt::join(inputs | by_rows, ", "), fmt::join(results | by_rows, ", "),
                  fmt::join(shards | std::views::transform(&Ssa::declaration), ", "), inner.body_,
                  names_in(parts), types_in(parts), types_in(inputs), types_in(results)));
}

std::string Text::as_region(const std::vector<Ssa>& arguments, const std::vector<Ssa>& results) const {
  return fmt::format("{{\n  ^start({}):\n{}  \"stablehlo.return\"({}) : ({}) -> ()\n  }}",
                     fmt::join(arguments | std::views::transform(&Ssa::declaration), ", "), body_,
                     names_in(results), types_in(results));
}

}  // namespace gradus::xla
