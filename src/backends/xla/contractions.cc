#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "backends/xla/lowering.h"
#include "ops/convolution.h"
#include "ops/primitives.h"

namespace gradus::xla {
namespace {

/// Without HIGHEST, a GPU would round the factors of an fp32 product to TF32.
Ssa contract(Text& text, std::string_view name, const std::vector<Ssa>& factors, std::string_view element,
             const Shape& shape, const std::string& attributes) {
  const Ssa product =
      text.op(name, factors, element, shape,
              fmt::format("{0}, precision_config = [#stablehlo<precision {1}>, #stablehlo<precision {1}>]",
                          attributes, factors[0].element == "f32" ? "HIGHEST" : "DEFAULT"));
  return text.convert(product, "f32");
}

/// cuDNN gives a filter's gradient in the type of the factors, and XLA would sum it over the devices in that.
/// So each device convolves its own examples, and the sum is written out in fp32.
template <class Convolve>
Ssa summed_over_devices(Text& text, const std::vector<Ssa>& factors, const Shape& filter, Convolve convolve) {
  Shape one_part = filter;
  one_part.insert(one_part.begin(), 1);
  const std::vector<Ssa> parts = text.on_each_device(factors, [&](Text& own, const std::vector<Ssa>& rows) {
    return std::vector{own.reshape(convolve(own, rows), one_part)};
  });
  return text.reshape(text.reduce("add", parts[0], one_part), filter);
}

/// How a filter moves along the rows or the columns of an image, each of which may have gaps put into it.
struct Slide {
  int64_t stride = 1;
  int64_t image_dilation = 1;
  int64_t filter_dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
};

Slide slide_of(const OpDef* op, const Convolution& conv, int axis) {
  const auto along = [&](Size2d size) { return axis == 0 ? size.height : size.width; };
  const int64_t stride = along(conv.window.stride);
  const int64_t dilation = along(conv.window.dilation);
  const int64_t before = along(conv.window.padding.before);
  if (op == &kConv) return {stride, 1, dilation, before, along(conv.window.padding.after)};
  // How far the first tap of the last window, and the last tap of a window, lie from the first.
  const int64_t last_window = (conv.y[axis + 1] - 1) * stride;
  const int64_t last_tap = (conv.w[axis] - 1) * dilation;
  const int64_t last_pixel = conv.x[axis + 1] - 1 + before;
  if (op == &kConvInputGradient) return {1, stride, dilation, last_tap - before, last_pixel - last_window};
  return {dilation, 1, stride, before, last_window + last_tap - last_pixel};
}

/// Makes dx longer where XLA would fail, and returns where the real one starts. On a CPU it can get negative
/// padding wrong, and its simplifier aborts on two taps over an unpadded image with gaps of one.
int64_t widen(Slide& slide, int64_t taps, int64_t& length) {
  const int64_t least_after = taps == 2 && slide.image_dilation == 2 ? 1 : 0;
  const int64_t before = std::max<int64_t>(-slide.before, 0);
  const int64_t after = std::max<int64_t>(least_after - slide.after, 0);
  slide.before += before;
  slide.after += after;
  length += before + after;
  return before;
}

/// [H, W, I / groups, O] to [H, W, I, O / groups], turned by half a circle.
Ssa for_input_gradient(Text& text, const Ssa& filter, int64_t groups) {
  const Shape& w = filter.shape;
  Ssa turned = text.reverse(filter, {0, 1});
  if (groups == 1) return turned;
  const Ssa by_group =
      text.transpose(text.reshape(turned, {w[0], w[1], w[2], groups, w[3] / groups}), {0, 1, 3, 2, 4});
  return text.reshape(by_group, {w[0], w[1], groups * w[2], w[3] / groups});
}

/// Whether the windows tile the image, as those of a transformer's first layer do.
bool takes_patches(const Convolution& conv) {
  const auto tiles = [&](int axis) {
    const Slide slide = slide_of(&kConv, conv, axis);
    return slide.stride > 1 && slide.stride == conv.w[axis] && slide.filter_dilation == 1 &&
           slide.before == 0 && conv.y[axis + 1] * slide.stride == conv.x[axis + 1];
  };
  return conv.groups == 1 && tiles(0) && tiles(1);
}

/// With fewer patches along a side than pixels in one, XLA would take this for a dilated forward convolution.
Ssa patch_filter_gradient(Text& text, const std::vector<Ssa>& factors, const Convolution& conv) {
  const Ssa patches =
      text.reshape(factors[0], {conv.x[0], conv.y[1], conv.w[0], conv.y[2], conv.w[1], conv.x[3]});
  return contract(text, "dot_general", {patches, factors[1]}, "f32", conv.w,
                  "dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0, 1, 3], "
                  "rhs_contracting_dimensions = [0, 1, 2]>");
}

}  // namespace

std::vector<Ssa> factors_of(const Lowering& op) {
  std::string_view element = op.node.hints.bf16_inputs ? "bf16" : "f32";
  if (op.node.hints.fp16_inputs) element = "f16";
  std::vector<Ssa> factors;
  for (const Ssa& x : op.x) factors.push_back(op.text.convert(x, element));
  return factors;
}

Ssa lower_matmul(const Lowering& op) {
  const auto spec = op.node.attribute.get<MatmulSpec>();
  // The leading axes stay as they are, so that devices can share the first.
  Shape leading(op.x[1].shape.size() - 2);
  std::iota(leading.begin(), leading.end(), 0);
  const bool sums_leading = op.shape().size() == 2;
  const auto contracted = [&](const Ssa& x, int64_t axis_from_end) {
    Shape axes = sums_leading ? leading : Shape();
    axes.push_back(std::ssize(x.shape) - axis_from_end);
    return fmt::to_string(fmt::join(axes, ", "));
  };
  const std::string batching =
      sums_leading || leading.empty()
          ? ""
          : fmt::format("lhs_batching_dimensions = [{0}], rhs_batching_dimensions = [{0}], ",
                        fmt::join(leading, ", "));
  // A product of narrow factors is narrow too, unless it sums over the batch, as a weight's gradient does.
  const std::vector<Ssa> factors = factors_of(op);
  const bool sums_batch = sums_leading && (spec.transpose_a || !leading.empty());
  return contract(op.text, "dot_general", factors, sums_batch ? "f32" : factors[0].element, op.shape(),
                  fmt::format("dot_dimension_numbers = #stablehlo.dot<{}lhs_contracting_dimensions = [{}], "
                              "rhs_contracting_dimensions = [{}]>",
                              batching, contracted(op.x[0], spec.transpose_a ? 2 : 1),
                              contracted(op.x[1], spec.transpose_b ? 1 : 2)));
}

// Both gradients are convolutions too: dx of dy with the filter, and dw of x with dy, over the batch.
Ssa lower_convolution(const Lowering& op) {
  const Convolution conv(op.node, op.x[0].shape, op.x[1].shape);
  const bool gives_filter = op.node.op == &kConvWeightGradient;
  // XLA recognises cuDNN's backward-input call only if the reversed filter goes straight into the
  // convolution.
  std::vector<Ssa> factors = factors_of(op);
  if (gives_filter && takes_patches(conv)) return patch_filter_gradient(op.text, factors, conv);
  std::string_view axes =
      gives_filter ? "[f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f]" : "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]";
  if (op.node.op == &kConvInputGradient) {
    factors[1] = for_input_gradient(op.text, factors[1], conv.groups);
    axes = "[b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f]";
  }
  Slide rows = slide_of(op.node.op, conv, 0);
  Slide columns = slide_of(op.node.op, conv, 1);
  Shape shape = op.shape();
  Shape corner(4, 0);
  if (op.node.op == &kConvInputGradient) {
    corner[1] = widen(rows, conv.w[0], shape[1]);
    corner[2] = widen(columns, conv.w[1], shape[2]);
  }
  const auto both = [&](int64_t Slide::* member) { return numbers({rows.*member, columns.*member}); };
  const std::string attributes = fmt::format(
      "dimension_numbers = #stablehlo.conv<{}>, window_strides = {}, lhs_dilation = {}, "
      "rhs_dilation = {}, padding = dense<[[{}, {}], [{}, {}]]> : tensor<2x2xi64>, "
      "feature_group_count = {} : i64, batch_group_count = {} : i64",
      axes, both(&Slide::stride), both(&Slide::image_dilation), both(&Slide::filter_dilation), rows.before,
      rows.after, columns.before, columns.after, gives_filter ? 1 : conv.groups,
      gives_filter ? conv.groups : 1);
  const auto convolve = [&](Text& text, const std::vector<Ssa>& x) {
    return contract(text, "convolution", x, x[0].element, shape, attributes);
  };
  if (gives_filter && factors[0].element != "f32" && op.text.devices() > 1)
    return summed_over_devices(op.text, factors, shape, convolve);
  return op.text.slice(convolve(op.text, factors), corner, {1, 1, 1, 1}, op.shape());
}

}  // namespace gradus::xla
