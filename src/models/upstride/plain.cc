#include <array>

#include "models/upstride/shared.h"
#include "ops/channels.h"

// Networks without shortcuts: AlexNet (Krizhevsky et al., 2012), VGG (Simonyan and Zisserman, 2015),
// SqueezeNet 1.1 (Iandola et al., 2016) and a small Darknet.
namespace gradus::upstride {
namespace {

constexpr ConvDetails kBiased{.bias = true};

struct AlexNet {
  struct Unit {
    int64_t width, kernel, stride;
    bool pools;
  };

  Value operator()(Layers& s, Value x) const {
    s.style.penalty = 0;
    s.style.padding_mode = padding_mode;
    s.style.weight = weight;
    for (int i = 0; i < std::ssize(units); ++i) {
      const Layers unit = s["features"][i];
      x = unit["conv"].conv(x, s.scaled_width(units[i].width), units[i].kernel, units[i].stride);
      x = unit.relu(normalizes ? unit["bn"].norm(x) : x);
      if (units[i].pools) x = unit.max_pool(x, 3, 2);
      s.end_block({&x});
    }
    for (int i = 0; i < std::ssize(hidden); ++i) {
      const Layers unit = s["hidden"][i];
      x = unit["fc"].dense(i == 0 ? flatten(x) : unit.dropout(x), s.scaled_width(hidden[i]), false);
      x = unit.relu(normalizes && i + 1 < std::ssize(hidden) ? unit["bn"].norm(x) : x);
      s.end_block({&x});
    }
    return classifier(s, x);
  }

  std::vector<Unit> units{
      {96, 11, 4, true}, {256, 5, 1, true}, {384, 3, 1, false}, {384, 3, 1, false}, {256, 3, 1, true}};
  std::vector<int64_t> hidden{4096, 4096};
  PaddingMode padding_mode = PaddingMode::same;
  bool normalizes = true;  ///< All but the last hidden layer.
  Initializer weight = glorot_uniform();
};

Value vgg16(Layers& s, Value x) {
  constexpr std::array<std::pair<int, int64_t>, 5> kGroups{{{2, 64}, {2, 128}, {3, 256}, {3, 512}, {3, 512}}};
  s.style.penalty = 0;
  for (int group = 0; group < std::ssize(kGroups); ++group) {
    const Layers block = s["features"][group];
    const auto [layers, width] = kGroups[group];
    for (int i = 0; i < layers; ++i) x = block.relu(block[i].conv(x, s.scaled_width(width), 3, 1, kBiased));
    x = block.max_pool(x, 2, 2);
    s.end_block({&x});
  }
  for (int i = 0; i < 2; ++i) {
    x = s.relu(s["hidden"][i].dense(flatten(x), s.scaled_width(4096)));
    s.end_block({&x});
  }
  return classifier(s, x);
}

Value fire(const Layers& s, Value x, int64_t squeezed) {
  x = s.relu(s["squeeze"].conv(x, s.scaled_width(squeezed), 1, 1, kBiased));
  return concatenate({s.relu(s["expand1x1"].conv(x, s.scaled_width(4 * squeezed), 1, 1, kBiased)),
                      s.relu(s["expand3x3"].conv(x, s.scaled_width(4 * squeezed), 3, 1, kBiased))});
}

Value squeezenet(Layers& s, Value x) {
  s.style.penalty = 0;
  x = s.relu(
      s["conv1"].conv(x, s.scaled_width(64), 3, 2, {.bias = true, .padding_mode = PaddingMode::valid}));
  s.end_block({&x});
  int index = 0;
  for (const auto& stage : std::vector<std::vector<int64_t>>{{16, 16}, {32, 32}, {48, 48, 64, 64}}) {
    x = s.max_pool(x, 3, 2);
    for (const int64_t squeezed : stage) {
      x = fire(s["fire"][index++], x, squeezed);
      s.end_block({&x});
    }
  }
  return s.classify(x, [](const Layers& last, Value y) {
    return last.global_pool(last.relu(last["classifier"].conv(y, last.options().classes, 1, 1, kBiased)));
  });
}

Value tiny_darknet(Layers& s, Value x) {
  s.style.penalty = 0;
  for (int i = 0; i < 7; ++i) {
    const Layers unit = s["features"][i];
    x = unit.activate(kLeakyReluActivation,
                      unit["bn"].norm(unit["conv"].conv(x, s.scaled_width(16 << i), 3)));
    if (i < 6) x = unit.max_pool(x, 2, i < 5 ? 2 : 1, PaddingMode::same);
    s.end_block({&x});
  }
  return classifier(s, s.global_pool(x));
}

}  // namespace

std::vector<Model> plain_family() {
  const AlexNet toy{.units = {{96, 11, 4, true}, {128, 5, 1, true}, {192, 3, 1, false}, {128, 3, 1, true}},
                    .hidden = {2048},
                    .padding_mode = PaddingMode::valid};
  return {model("AlexNet", "five convolutions and three dense layers", 224,
                AlexNet{.normalizes = false, .weight = init::normal(0.01)}, std::nullopt, 0.5),
          model("AlexNetQ", "AlexNet with batch norm", 224, AlexNet(), std::nullopt, 0.5),
          model("AlexNetToy", "a small AlexNet with batch norm", 224, toy, std::nullopt, 0.5),
          model("VGG16", "thirteen convolutions and three dense layers", 224, vgg16),
          model("SqueezeNet", "fire modules", 224, squeezenet, std::nullopt, 0.5),
          model("TinyDarknet", "seven convolutions with leaky ReLU", 224, tiny_darknet)};
}

}  // namespace gradus::upstride
