#include <cmath>

#include "models/models.h"

// MobileNetV2 (Sandler et al., 2018), MobileNetV3 (Howard et al., 2019) and EfficientNet (Tan and Le, 2019):
// one block and a table for each, with timm's tensor names and initial weights.
namespace gradus {
namespace {

using Activation = Value (*)(const Input&);

struct Block {
  int64_t kernel, stride;
  double expansion;
  int64_t channels;
  int repeats = 1;  // Only the first has the stride.
  bool excites = false;
  Activation activation = nullptr;  // By default the network's.
};

struct Network {
  int64_t stem;
  std::vector<std::vector<Block>> stages;
  int64_t head;
  Activation activation;
  /// MobileNetV3 only: the channels of a last stage, which is a single convolution. Its head then comes
  /// after the pooling, and its squeeze-excite is sized by the block's wide part.
  int64_t last_stage = 0;
};

/// The nearest multiple of 8, but not more than a tenth below.
int64_t rounded(double channels) {
  const int64_t nearest = std::max<int64_t>(8, static_cast<int64_t>(channels + 4) / 8 * 8);
  return static_cast<double>(nearest) < 0.9 * channels ? nearest + 8 : nearest;
}

Value pointwise(const Scope& s, Value x, int64_t channels, bool bias = false) {
  return conv2d(s, x, {.channels = channels, .bias = bias});
}

Value depthwise(const Scope& s, Value x, int64_t kernel, int64_t stride) {
  return conv2d(s, x,
                {.channels = x.dim(-1),
                 .kernel = kernel,
                 .stride = stride,
                 .padding = kernel / 2,
                 .groups = x.dim(-1),
                 .weight = init::normal(std::sqrt(2.0 / static_cast<double>(kernel * kernel)))});
}

Value pooled(Value x) { return mean(x, {1, 2}, {.keep_dims = true}); }

Value squeeze_excite(const Scope& s, Value x, int64_t block_inputs, const Network& network) {
  const bool hard = network.last_stage > 0;
  const Value narrow = pointwise(s["conv_reduce"], pooled(x),
                                 hard ? rounded(static_cast<double>(x.dim(-1)) / 4) : block_inputs / 4, true);
  const Value gate =
      pointwise(s["conv_expand"], hard ? relu(narrow) : network.activation(narrow), x.dim(-1), true);
  return x * (hard ? hard_sigmoid(gate) : sigmoid(gate));
}

Value inverted_residual(const Scope& s, Value x, const Block& block, int64_t stride, const Network& network) {
  const Activation activate = block.activation == nullptr ? network.activation : block.activation;
  int norms = 0;
  const auto norm = [&](Value y) { return batch_norm(s["bn" + std::to_string(++norms)], y); };
  const bool expands = block.expansion != 1;
  Value y = expands ? activate(norm(pointwise(s["conv_pw"], x,
                                              rounded(static_cast<double>(x.dim(-1)) * block.expansion))))
                    : x;
  y = activate(norm(depthwise(s["conv_dw"], y, block.kernel, stride)));
  if (block.excites) y = squeeze_excite(s["se"], y, x.dim(-1), network);
  y = norm(pointwise(s[expands ? "conv_pwl" : "conv_pw"], y, block.channels));
  return stride == 1 && x.dim(-1) == block.channels ? y + x : y;
}

Value build(const Network& network, const Scope& s, Value x, const ModelOptions& options) {
  const Activation activate = network.activation;
  x = activate(batch_norm(
      s["bn1"],
      conv2d(s["conv_stem"], x, {.channels = network.stem, .kernel = 3, .stride = 2, .padding = 1})));
  int stage = 0;
  for (; stage < std::ssize(network.stages); ++stage) {
    int index = 0;
    for (const Block& block : network.stages[stage]) {
      for (int i = 0; i < block.repeats; ++i)
        x = inverted_residual(s["blocks"][stage][index++], x, block, i == 0 ? block.stride : 1, network);
    }
  }
  if (network.last_stage > 0) {
    const Scope last = s["blocks"][stage][0];
    x = activate(batch_norm(last["bn1"], pointwise(last["conv"], x, network.last_stage)));
    x = activate(pointwise(s["conv_head"], pooled(x), network.head, true));
  } else {
    x = pooled(activate(batch_norm(s["bn2"], pointwise(s["conv_head"], x, network.head))));
  }
  const double bound = 1 / std::sqrt(static_cast<double>(options.classes));
  return dense(s["classifier"], dropout(s, flatten(x), options.dropout),
               {.features = options.classes, .weight = init::uniform(-bound, bound)});
}

Model model(const std::string& name, const std::string& description, const Network& network) {
  return {name, description, {224, 224, 3}, 1000, std::bind_front(build, network)};
}

}  // namespace

std::vector<Model> inverted_residual_family() {
  // clang-format off
  return {
      model("mobilenetv2_100", "inverted residual blocks",
            {.stem = 32,
             .stages = {{{3, 1, 1, 16}}, {{3, 2, 6, 24, 2}}, {{3, 2, 6, 32, 3}}, {{3, 2, 6, 64, 4}},
                        {{3, 1, 6, 96, 3}}, {{3, 2, 6, 160, 3}}, {{3, 1, 6, 320}}},
             .head = 1280, .activation = relu6}),
      model("mobilenetv3_small_100", "inverted residual blocks with squeeze-excite",
            {.stem = 16,
             .stages = {{{3, 2, 1, 16, 1, true, relu}},
                        {{3, 2, 4.5, 24, 1, false, relu}, {3, 1, 3.67, 24, 1, false, relu}},
                        {{5, 2, 4, 40, 1, true}, {5, 1, 6, 40, 2, true}},
                        {{5, 1, 3, 48, 2, true}},
                        {{5, 2, 6, 96, 3, true}}},
             .head = 1024, .activation = hard_swish, .last_stage = 576}),
      model("mobilenetv3_large_100", "inverted residual blocks with squeeze-excite",
            {.stem = 16,
             .stages = {{{3, 1, 1, 16, 1, false, relu}},
                        {{3, 2, 4, 24, 1, false, relu}, {3, 1, 3, 24, 1, false, relu}},
                        {{5, 2, 3, 40, 3, true, relu}},
                        {{3, 2, 6, 80}, {3, 1, 2.5, 80}, {3, 1, 2.3, 80, 2}},
                        {{3, 1, 6, 112, 2, true}},
                        {{5, 2, 6, 160, 3, true}}},
             .head = 1280, .activation = hard_swish, .last_stage = 960}),
      model("efficientnet_b0", "inverted residual blocks with squeeze-excite",
            {.stem = 32,
             .stages = {{{3, 1, 1, 16, 1, true}}, {{3, 2, 6, 24, 2, true}}, {{5, 2, 6, 40, 2, true}},
                        {{3, 2, 6, 80, 3, true}}, {{5, 1, 6, 112, 3, true}}, {{5, 2, 6, 192, 4, true}},
                        {{3, 1, 6, 320, 1, true}}},
             .head = 1280, .activation = silu})};
  // clang-format on
}

}  // namespace gradus
