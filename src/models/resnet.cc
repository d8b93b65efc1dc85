#include "models/models.h"
#include "models/stages.h"

// Residual networks (He et al., 2016), with timm's tensor names and initial weights.
namespace gradus {
namespace {

using Block = Value (*)(const Layers& s, Value x, int64_t width, const BlockPlace& place);

/// The branch's last norm starts at zero, so that the block starts as its shortcut.
Value join_shortcut(const Layers& s, Layers last_norm, Value branch, Value x, const BlockPlace& place) {
  last_norm.style.norm.weight = init::zeros();
  branch = s.drop_path(last_norm.norm(branch), place.depth);
  if (place.stride != 1 || x.dim(-1) != branch.dim(-1))
    x = s["downsample"][1].norm(s["downsample"][0].conv(x, s.width(branch), 1, place.stride));
  return s.relu(s.add(branch, x));
}

Value basic_block(const Layers& s, Value x, int64_t width, const BlockPlace& place) {
  const Value y = s.relu(s["bn1"].norm(s["conv1"].conv(x, width, 3, place.stride)));
  return join_shortcut(s, s["bn2"], s["conv2"].conv(y, width, 3), x, place);
}

Value bottleneck(const Layers& s, Value x, int64_t width, const BlockPlace& place) {
  Value y = s.relu(s["bn1"].norm(s["conv1"].conv(x, width)));
  y = s.relu(s["bn2"].norm(s["conv2"].conv(y, width, 3, place.stride)));
  return join_shortcut(s, s["bn3"], s["conv3"].conv(y, 4 * width), x, place);
}

Value stages_and_head(Layers& s, Value x, Block block, const std::vector<int>& depths) {
  x = stages(s, x, block, depths);
  return s.classify(s.global_pool(x), "fc", init::fan_in_uniform());
}

Model for_cifar(int layers) {
  const auto build = [=](Layers& s, Value x) {
    x = s.relu(s["bn1"].norm(s["conv1"].conv(x, s.scaled_width(16), 3)));
    return stages_and_head(s, x, basic_block, std::vector(3, layers / 6));
  };
  return {"resnet" + std::to_string(layers), "residual network for small images", {32, 32, 3}, 10, build, 0};
}

Model for_imagenet(int layers, Block block, const std::vector<int>& depths) {
  const auto build = [=](Layers& s, Value x) {
    x = s.relu(s["bn1"].norm(s["conv1"].conv(x, s.scaled_width(64), 7, 2)));
    return stages_and_head(s, s.max_pool(x, 3, 2, PaddingMode::symmetric), block, depths);
  };
  Model model{"resnet" + std::to_string(layers), "residual network", {224, 224, 3}, 1000, build, 0};
  model.weights = "timm/" + model.name + ".a1_in1k";
  return model;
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
