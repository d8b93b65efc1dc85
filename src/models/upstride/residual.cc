#include "models/stages.h"
#include "models/upstride/shared.h"
#include "ops/channels.h"

// Pre-activation residual networks (He et al., 2016) and wide ones (Zagoruyko and Komodakis, 2016).
namespace gradus::upstride {
namespace {

using Block = Value (*)(const Layers& s, Value x, int64_t width, const BlockPlace& place);

/// Two 3 x 3 convolutions, from an input that is activated already.
Value basic_branch(const Layers& s, Value activated, int64_t width, const BlockPlace& place,
                   bool bias = false) {
  const Value y = s["conv1"].conv(activated, width, 3, place.stride, {.bias = bias});
  return s.drop_path(s["conv2"].conv(preactivated(s, 2, y), width, 3), place.depth);
}

Value basic_block(const Layers& s, Value x, int64_t width, const BlockPlace& place) {
  const bool halves = place.stride == 2;
  const Value y = basic_branch(s, preactivated(s, 1, x), width, place, halves);
  return s.add(y, halves ? s["downsample"].conv(x, width, 1, 2) : x);
}

Value cifar_block(const Layers& s, Value x, int64_t width, const BlockPlace& place) {
  const Value y = basic_branch(s, preactivated(s, 1, x), width, place);
  return s.add(y, place.stride == 2 ? s["downsample"].conv(x, width, 3, 2, {.bias = true}) : x);
}

Value bottleneck(const Layers& s, Value x, int64_t width, const BlockPlace& place) {
  x = preactivated(s, 1, x);
  Value y = s["conv1"].conv(x, width);
  y = s["conv2"].conv(preactivated(s, 2, y), width, 3, place.stride, {.bias = place.stride == 2});
  y = s.drop_path(s["conv3"].conv(preactivated(s, 3, y), 4 * width), place.depth);
  return s.add(y, s["downsample"].conv(x, 4 * width, 1, place.stride));
}

Value stem(Layers& s, Value x, int64_t width, int64_t kernel) {
  s.style.weight = init::lecun_normal();
  return s["conv1"].conv(x, s.scaled_width(width), kernel, 1, {.bias = true});
}

Value head(const Layers& s, Value x) { return classifier(s, s.global_pool(preactivated(s, 1, x))); }

Value stages_and_head(Layers& s, Value x, Block block, const std::vector<int>& depths) {
  x = stages(s, x, block, depths);
  return head(s, x);
}

Model for_imagenet(int layers, Block block, const std::vector<int>& depths) {
  const auto build = [=](Layers& s, Value x) {
    x = stem(s, x, 64, 7);
    return stages_and_head(s, s.max_pool(x, 3, 2), block, depths);
  };
  return model("ResNet" + std::to_string(layers), "pre-activation residual network", 224, build, 0);
}

Model for_cifar(int layers) {
  const auto build = [=](Layers& s, Value x) {
    return stages_and_head(s, stem(s, x, 16, 3), cifar_block, std::vector(3, layers / 6));
  };
  return model("ResNet" + std::to_string(layers) + "CIFAR", "pre-activation residual network", 32, build, 0);
}

/// y plus a shortcut without weights: pooled to its size, and between channels of zeros.
Value add_fitted(const Layers& s, Value y, Value shortcut, int64_t stride) {
  if (stride > 1) shortcut = s.avg_pool(shortcut, stride, stride, PaddingMode::same);
  const int64_t missing = s.width(y) - s.width(shortcut);
  return s.add(
      y, pad_channels(shortcut, missing / 2 * s.components(), (missing - missing / 2) * s.components()));
}

Model wide(int layers, int64_t widening) {
  const int blocks = (layers - 4) / 6;
  const auto build = [=](Layers& s, Value x) {
    x = stem(s, x, 16, 3);
    s.end_block({&x});
    Value stem_output = x;
    Value stage_input;
    for (const BlockPlace& place : block_places(std::vector(3, blocks))) {
      const Layers block = place.within(s);
      if (place.index == 0) stage_input = x;
      const Value activated = preactivated(block, 1, x);
      const Value y = basic_branch(block, activated, s.scaled_width(16 * widening << place.stage), place);
      x = add_fitted(block, y, place.depth == 0 ? activated : x, place.stride);
      if (place.index == blocks - 1) x = add_fitted(block, x, stage_input, place.stage == 0 ? 1 : 2);
      s.end_block({&x, &stage_input, &stem_output});
    }
    return head(s, add_fitted(s, x, stem_output, 4));
  };
  return model("WideResNet" + std::to_string(layers) + "_" + std::to_string(widening),
               "wide residual network", 32, build, 0);
}

}  // namespace

std::vector<Model> residual_family() {
  return {for_imagenet(18, basic_block, {2, 2, 2, 2}),
          for_imagenet(34, basic_block, {3, 4, 6, 3}),
          for_imagenet(50, bottleneck, {3, 4, 6, 3}),
          for_imagenet(101, bottleneck, {3, 4, 23, 3}),
          for_imagenet(152, bottleneck, {3, 8, 36, 3}),
          for_cifar(20),
          for_cifar(32),
          for_cifar(44),
          for_cifar(56),
          wide(28, 10),
          wide(40, 2)};
}

}  // namespace gradus::upstride
