#include "models/inverted_network.h"

#include <algorithm>
#include <cmath>

namespace gradus {
namespace {

using Kind = InvertedNetwork::Kind;

const Activation& activation_of(Kind kind) {
  if (kind == Kind::mobilenet_v2) return kRelu6Activation;
  return kind == Kind::mobilenet_v3 ? kHardSwishActivation : kSiluActivation;
}

int64_t scaled_width(const Layers& s, int64_t width, Kind kind) {
  return kind == Kind::mobilenet_v2 ? rounded_width(static_cast<double>(s.scaled_width(width)))
                                    : s.scaled_width(width);
}

Value squeeze_excite(const Layers& s, Value x, int64_t block_inputs, Kind kind) {
  const bool hard = kind == Kind::mobilenet_v3;
  const int64_t width =
      hard ? rounded_width(static_cast<double>(s.width(x)) / 4) : std::max<int64_t>(1, block_inputs / 4);
  Value gate = s["conv_reduce"].conv(s.global_pool(x), width, 1, 1, {.bias = true});
  gate = s["conv_expand"].conv(s.activate(hard ? kReluActivation : kSiluActivation, gate), s.width(x), 1, 1,
                               {.bias = true});
  return s.multiply(x, s.activate(hard ? kHardSigmoidActivation : kSigmoidActivation, gate));
}

/// `depth` is its share of the drop-path rate.
Value inverted_residual(const Layers& s, Value x, const InvertedBlock& block, double depth, Kind kind) {
  const Activation& activation = block.activation == nullptr ? activation_of(kind) : *block.activation;
  int norms = 0;
  const auto norm = [&](Value y) { return s["bn" + std::to_string(++norms)].norm(y); };
  const bool expands = block.expansion != 1;
  const double wide = static_cast<double>(s.width(x)) * block.expansion;
  Value y = x;
  if (expands) {
    y = s["conv_pw"].conv(y, kind == Kind::mobilenet_v3 ? rounded_width(wide) : std::lround(wide));
    y = s.activate(activation, norm(y));
  }
  y = s.activate(activation, norm(s["conv_dw"].depthwise(y, block.kernel, block.stride)));
  if (block.excites) y = squeeze_excite(s["se"], y, s.width(x), kind);
  y = norm(s[expands ? "conv_pwl" : "conv_pw"].conv(y, scaled_width(s, block.channels, kind)));
  return block.stride == 1 && x.dim(-1) == y.dim(-1) ? s.add(s.drop_path(y, depth), x) : y;
}

}  // namespace

int64_t rounded_width(double channels) {
  const int64_t nearest = std::max<int64_t>(8, static_cast<int64_t>(channels + 4) / 8 * 8);
  return static_cast<double>(nearest) < 0.9 * channels ? nearest + 8 : nearest;
}

Value InvertedNetwork::features(Layers& s, Value x) const {
  const Activation& activation = activation_of(kind);
  const bool narrows_ends = kind != Kind::efficientnet;
  x = s["conv_stem"].conv(x, narrows_ends ? scaled_width(s, stem, kind) : stem, 3, stem_stride);
  x = s.activate(activation, s["bn1"].norm(x));
  s.end_block({&x});

  double blocks = 0;
  for (const auto& stage : stages) {
    for (const InvertedBlock& block : stage) blocks += block.repeats;
  }
  int before = 0;
  int stage = 0;
  for (; stage < std::ssize(stages); ++stage) {
    int index = 0;
    for (InvertedBlock block : stages[stage]) {
      for (int i = 0; i < block.repeats; ++i, block.stride = 1) {
        x = inverted_residual(s["blocks"][stage][index++], x, block, before++ / blocks, kind);
        s.end_block({&x});
      }
    }
  }

  const auto head_of = [&](Value y) {
    return s["conv_head"].conv(y, narrows_ends ? s.scaled_width(head) : head, 1, 1, {.bias = head_has_bias});
  };
  if (kind != Kind::mobilenet_v3) return s.global_pool(s.activate(activation, s["bn2"].norm(head_of(x))));
  const Layers last = s["blocks"][stage][0];
  x = last["conv"].conv(x, rounded_width(6 * static_cast<double>(s.width(x))));
  return s.activate(activation, head_of(s.global_pool(last.activate(activation, last["bn1"].norm(x)))));
}

// clang-format off
InvertedNetwork mobilenet_v2() {
  return {.kind = Kind::mobilenet_v2, .stem = 32,
          .stages = {{{3, 1, 1, 16}}, {{3, 2, 6, 24, 2}}, {{3, 2, 6, 32, 3}}, {{3, 2, 6, 64, 4}},
                     {{3, 1, 6, 96, 3}}, {{3, 2, 6, 160, 3}}, {{3, 1, 6, 320}}},
          .head = 1280};
}

InvertedNetwork mobilenet_v3_small() {
  return {.kind = Kind::mobilenet_v3, .stem = 16,
          .stages = {{{3, 2, 1, 16, 1, true, &kReluActivation}},
                     {{3, 2, 4.5, 24, 1, false, &kReluActivation}, {3, 1, 3.66, 24, 1, false, &kReluActivation}},
                     {{5, 2, 4, 40, 1, true}, {5, 1, 6, 40, 2, true}},
                     {{5, 1, 3, 48, 2, true}},
                     {{5, 2, 6, 96, 3, true}}},
          .head = 1024, .head_has_bias = true};
}

InvertedNetwork mobilenet_v3_large() {
  return {.kind = Kind::mobilenet_v3, .stem = 16,
          .stages = {{{3, 1, 1, 16, 1, false, &kReluActivation}},
                     {{3, 2, 4, 24, 1, false, &kReluActivation}, {3, 1, 3, 24, 1, false, &kReluActivation}},
                     {{5, 2, 3, 40, 3, true, &kReluActivation}},
                     {{3, 2, 6, 80}, {3, 1, 2.5, 80}, {3, 1, 2.3, 80, 2}},
                     {{3, 1, 6, 112, 2, true}},
                     {{5, 2, 6, 160, 3, true}}},
          .head = 1280, .head_has_bias = true};
}

InvertedNetwork efficientnet(double width, double depth) {
  InvertedStages stages{{{3, 1, 1, 16, 1}}, {{3, 2, 6, 24, 2}}, {{5, 2, 6, 40, 2}}, {{3, 2, 6, 80, 3}},
                        {{5, 1, 6, 112, 3}}, {{5, 2, 6, 192, 4}}, {{3, 1, 6, 320, 1}}};
  // clang-format on
  for (auto& stage : stages) {
    InvertedBlock& block = stage[0];
    block.channels = rounded_width(width * static_cast<double>(block.channels));
    block.repeats = static_cast<int>(std::ceil(depth * block.repeats));
    block.excites = true;
  }
  return {Kind::efficientnet, rounded_width(width * 32), stages, rounded_width(width * 1280)};
}

}  // namespace gradus
