#include "models/models.h"

// Residual networks (He et al., 2016), with timm's tensor names and initial weights.
namespace gradus {
namespace {

Value basic_block(const Scope& s, Value x, int64_t channels, int64_t stride) {
  Value y = conv2d(s["conv1"], x, {.channels = channels, .kernel = 3, .stride = stride, .padding = 1});
  y = relu(batch_norm(s["bn1"], y));
  y = conv2d(s["conv2"], y, {.channels = channels, .kernel = 3, .padding = 1});
  y = batch_norm(s["bn2"], y, {.weight = init::zeros()});  // The block starts as its shortcut.
  if (stride != 1 || x.dim(-1) != channels) {
    x = conv2d(s["downsample"][0], x, {.channels = channels, .kernel = 1, .stride = stride});
    x = batch_norm(s["downsample"][1], x);
  }
  return relu(y + x);
}

/// Three stages of 16, 32 and 64 channels, and 6 * blocks + 2 layers.
Model cifar_resnet(int blocks) {
  const auto build = [blocks](const Scope& s, Value x, const ModelOptions& options) {
    x = relu(batch_norm(s["bn1"], conv2d(s["conv1"], x, {.channels = 16, .kernel = 3, .padding = 1})));
    for (int stage = 0; stage < 3; ++stage) {
      for (int block = 0; block < blocks; ++block) {
        x = basic_block(s["layer" + std::to_string(stage + 1)][block], x, 16 << stage,
                        stage > 0 && block == 0 ? 2 : 1);
      }
    }
    return dense(s["fc"], dropout(s, global_avg_pool(x), options.dropout), {.features = options.classes});
  };
  return {
      "resnet" + std::to_string(6 * blocks + 2), "residual network for small images", {32, 32, 3}, 10, build};
}

}  // namespace

std::vector<Model> resnet_family() {
  return {cifar_resnet(3), cifar_resnet(5), cifar_resnet(7), cifar_resnet(9)};
}

}  // namespace gradus
