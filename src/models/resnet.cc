#include "models/models.h"

// Residual networks (He et al., 2016), with timm's tensor names and initial weights.
namespace gradus {
namespace {

using Block = Value (*)(const Scope& s, Value x, int64_t width, int64_t stride);

Value conv(const Scope& s, Value x, int64_t channels, int64_t kernel, int64_t stride = 1) {
  return conv2d(s, x, {.channels = channels, .kernel = kernel, .stride = stride, .padding = kernel / 2});
}

/// The branch's last norm starts at zero, so that the block starts as its shortcut.
Value join_shortcut(const Scope& s, const char* last_norm, Value branch, Value x, int64_t stride) {
  branch = batch_norm(s[last_norm], branch, {.weight = init::zeros()});
  if (stride != 1 || x.dim(-1) != branch.dim(-1))
    x = batch_norm(s["downsample"][1], conv(s["downsample"][0], x, branch.dim(-1), 1, stride));
  return relu(branch + x);
}

Value basic_block(const Scope& s, Value x, int64_t width, int64_t stride) {
  const Value y = relu(batch_norm(s["bn1"], conv(s["conv1"], x, width, 3, stride)));
  return join_shortcut(s, "bn2", conv(s["conv2"], y, width, 3), x, stride);
}

Value bottleneck(const Scope& s, Value x, int64_t width, int64_t stride) {
  Value y = relu(batch_norm(s["bn1"], conv(s["conv1"], x, width, 1)));
  y = relu(batch_norm(s["bn2"], conv(s["conv2"], y, width, 3, stride)));
  return join_shortcut(s, "bn3", conv(s["conv3"], y, 4 * width, 1), x, stride);
}

/// Each stage after the first halves the size and doubles the width.
Value stages_and_head(const Scope& s, Value x, Block block, const std::vector<int>& depths,
                      const ModelOptions& options) {
  const int64_t width = x.dim(-1);
  for (int stage = 0; stage < std::ssize(depths); ++stage) {
    for (int i = 0; i < depths[stage]; ++i)
      x = block(s["layer" + std::to_string(stage + 1)][i], x, width << stage, stage > 0 && i == 0 ? 2 : 1);
  }
  return dense(s["fc"], dropout(s, global_avg_pool(x), options.dropout), {.features = options.classes});
}

Model for_cifar(int layers) {
  const auto build = [=](const Scope& s, Value x, const ModelOptions& options) {
    x = relu(batch_norm(s["bn1"], conv(s["conv1"], x, 16, 3)));
    return stages_and_head(s, x, basic_block, std::vector(3, layers / 6), options);
  };
  return {"resnet" + std::to_string(layers), "residual network for small images", {32, 32, 3}, 10, build};
}

Model for_imagenet(int layers, Block block, const std::vector<int>& depths) {
  const auto build = [=](const Scope& s, Value x, const ModelOptions& options) {
    x = relu(batch_norm(s["bn1"], conv(s["conv1"], x, 64, 7, 2)));
    return stages_and_head(s, max_pool(x, {.kernel = 3, .stride = 2, .padding = 1}), block, depths, options);
  };
  return {"resnet" + std::to_string(layers), "residual network", {224, 224, 3}, 1000, build};
}

}  // namespace

std::vector<Model> resnet_family() {
  return {for_cifar(20),
          for_cifar(32),
          for_cifar(44),
          for_cifar(56),
          for_imagenet(18, basic_block, {2, 2, 2, 2}),
          for_imagenet(34, basic_block, {3, 4, 6, 3}),
          for_imagenet(50, bottleneck, {3, 4, 6, 3}),
          for_imagenet(101, bottleneck, {3, 4, 23, 3}),
          for_imagenet(152, bottleneck, {3, 8, 36, 3})};
}

}  // namespace gradus
