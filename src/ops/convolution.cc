#include "ops/convolution.h"

#include "ops/primitives.h"

namespace gradus {
namespace {

/// Calls term(x, w, y), with positions in the three tensors, for each term of y += x * w.
template <class Term>
void for_each_term(const Evaluation& op, Term term) {
  const Convolution conv(op.node, op.x(0).shape, op.x(1).shape);
  const int64_t inputs = conv.w[2];
  const int64_t outputs = conv.y[3] / conv.groups;
  conv.window.for_each_tap(conv.x, conv.y, [&](int64_t x_pixel, int64_t tap, int64_t y_pixel) {
    for (int64_t c = 0; c < conv.x[3]; ++c) {
      const int64_t w_row = (tap * inputs + c % inputs) * conv.y[3];
      const int64_t first = c / inputs * outputs;
      for (int64_t o = first; o < first + outputs; ++o)
        term(x_pixel * conv.x[3] + c, w_row + o, y_pixel * conv.y[3] + o);
    }
  });
}

/// The three ops are the derivatives of one trilinear form, so each one's gradients are the other two.
Value sibling(const Backward& op, const OpDef& other, Value a, Value b) {
  return add_node(other, {a, b}, op.x(op.wanted).type(), op.node.attribute);
}

Samples convolutions() {
  const auto sample = [](const Shape& x, const Shape& w, const ConvOptions& options) {
    return Sample{{x, w}, [=](const Values& in) { return conv2d(in[0], in[1], options); }};
  };
  return {sample({1, 1, 1, 1}, {1, 1, 1, 1}, {}),
          sample({2, 7, 5, 3}, {3, 3, 3, 5}, {.padding = 1}),
          sample({3, 9, 6, 17}, {3, 3, 17, 19}, {.padding = 1}),
          sample({1, 8, 8, 16}, {3, 3, 16, 16}, {}),
          sample({2, 5, 7, 24}, {3, 3, 24, 9}, {.padding = {Size2d(0, 2), Size2d(1, 0)}}),
          sample({2, 9, 8, 5}, {3, 3, 5, 7}, {.stride = 2, .padding = 1}),
          sample({2, 6, 7, 9}, {1, 1, 9, 18}, {.stride = 2}),
          sample({2, 3, 5, 9}, {1, 1, 9, 4}, {}),
          sample({1, 4, 3, 2}, {1, 1, 2, 3}, {.padding = 2}),
          sample({1, 11, 9, 2}, {3, 2, 2, 3}, {.stride = {1, 2}, .padding = {2, 0}, .dilation = {2, 3}}),
          sample({2, 5, 5, 6}, {3, 3, 2, 9}, {.padding = 1, .groups = 3}),
          sample({2, 7, 6, 11}, {5, 5, 1, 11}, {.stride = 2, .padding = 2, .groups = 11})};
}

}  // namespace

Convolution::Convolution(const Node& node, const Shape& first, const Shape& second)
    : x(node.op == &kConvInputGradient ? node.type.shape : first),
      w(node.op == &kConvWeightGradient ? node.type.shape : second),
      y(node.op == &kConvInputGradient ? first : second),
      groups(node.attribute.get<ConvOptions>().groups) {
  if (node.op == &kConv) y = node.type.shape;
  const auto& options = node.attribute.get<ConvOptions>();
  window = {{w[0], w[1]}, options.stride, options.padding, options.dilation};
}

bool Convolution::is_cheap_expansion() const {
  return is_pointwise() && x[3] <= 24 && y[3] >= 3 * x[3] && x[1] * x[2] >= 12 * x[3];
}

const OpDef kConv{.name = "conv2d",
                  .kind = OpKind::contraction,
                  .batching = batched<1>,
                  .gradient =
                      [](const Backward& op) {
                        return op.wanted == 0 ? sibling(op, kConvInputGradient, op.dy, op.x(1))
                                              : sibling(op, kConvWeightGradient, op.x(0), op.dy);
                      },
                  .reference =
                      [](const Evaluation& op) {
                        for_each_term(op, [&](auto x, auto w, auto y) {
                          op.y.values[y] += op.x(0).values[x] * op.x(1).values[w];
                        });
                      },
                  .samples = convolutions};

const OpDef kConvInputGradient{.name = "conv2d_input_gradient",
                               .kind = OpKind::contraction,
                               .batching = batched<1>,
                               .gradient =
                                   [](const Backward& op) {
                                     return op.wanted == 0 ? sibling(op, kConv, op.dy, op.x(1))
                                                           : sibling(op, kConvWeightGradient, op.dy, op.x(0));
                                   },
                               .reference =
                                   [](const Evaluation& op) {
                                     for_each_term(op, [&](auto x, auto w, auto y) {
                                       op.y.values[x] += op.x(0).values[y] * op.x(1).values[w];
                                     });
                                   },
                               .samples = convolutions};

const OpDef kConvWeightGradient{.name = "conv2d_weight_gradient",
                                .kind = OpKind::contraction,
                                .batching = batched<2, true>,
                                .gradient =
                                    [](const Backward& op) {
                                      return op.wanted == 0 ? sibling(op, kConvInputGradient, op.x(1), op.dy)
                                                            : sibling(op, kConv, op.x(0), op.dy);
                                    },
                                .reference =
                                    [](const Evaluation& op) {
                                      for_each_term(op, [&](auto x, auto w, auto y) {
                                        op.y.values[w] += op.x(0).values[x] * op.x(1).values[y];
                                      });
                                    },
                                .samples = convolutions};

Value conv2d(const Input& x, const Input& weight, const ConvOptions& options) {
  const OpCall call("conv2d", x.place, {x, weight});
  call.expect_f32();
  call.expect_axes(0, "N, H, W, C");
  call.expect_axes(1, "kernel height, kernel width, inputs, outputs");
  call.expect_fixed(0, 1);
  call.expect_fixed(1);
  if (options.groups < 1 || weight.dim(3) % options.groups != 0) {
    throw call.error("{} groups do not divide the outputs of weight {}", options.groups, describe(weight));
  }
  if (x.dim(3) != weight.dim(2) * options.groups) {
    throw call
        .error("input {} has {} channels, but weight {} with groups={} takes {}", describe(x), x.dim(3),
               describe(weight), options.groups, weight.dim(2) * options.groups)
        .fix("images are [N, H, W, C]; if yours are [N, C, H, W], use transpose(x, {0, 2, 3, 1})");
  }
  const Window window{{weight.dim(0), weight.dim(1)}, options.stride, options.padding, options.dilation};
  return call.add(kConv, {f32, window.output_shape(call, x, weight.dim(3))}, Attribute::of(options));
}

}  // namespace gradus
