#include "graph/variance_scaling.h"
#include "models/inverted_network.h"
#include "models/upstride/shared.h"

// The inverted-residual networks with Keras's padding and UpStride's initial weights.
namespace gradus::upstride {
namespace {

constexpr const char* kPlain = "inverted residual blocks";
constexpr const char* kExcited = "inverted residual blocks with squeeze-excite";

/// For small images, the stem and the given stages keep the size.
Model mobilenet(const std::string& name, InvertedNetwork network, const std::vector<int>& unstrided = {}) {
  network.head_has_bias = false;
  network.stages[0][0].excites = false;
  if (!unstrided.empty()) network.stem_stride = 1;
  for (const int stage : unstrided) network.stages[stage][0].stride = 1;
  const auto build = [=](Layers& s, Value x) {
    s.style.norm.momentum = 0.1;
    return classifier(s, network.features(s, x));
  };
  return model(name, network.kind == InvertedNetwork::Kind::mobilenet_v2 ? kPlain : kExcited,
               unstrided.empty() ? 224 : 32, build, 0);
}

Model scaled_efficientnet(int number, double width, double depth, double dropout, int64_t side) {
  const auto build = [network = efficientnet(width, depth)](Layers& s, Value x) {
    s.style.weight = init::truncated_normal(2, init::Fan::out);
    s.style.penalty = 0;
    return classifier(s, network.features(s, x));
  };
  return model("EfficientNetB" + std::to_string(number), kExcited, side, build, 0.2, dropout);
}

}  // namespace

std::vector<Model> inverted_residual_family() {
  return {mobilenet("MobileNetV2", mobilenet_v2()),
          mobilenet("MobileNetV2Cifar10", mobilenet_v2(), {1}),
          mobilenet("MobileNetV2Cifar10_2", mobilenet_v2(), {1, 2}),
          mobilenet("MobileNetV3Small", mobilenet_v3_small()),
          mobilenet("MobileNetV3SmallCIFAR", mobilenet_v3_small(), {0, 1}),
          mobilenet("MobileNetV3Large", mobilenet_v3_large()),
          mobilenet("MobileNetV3LargeCIFAR", mobilenet_v3_large(), {1, 2}),
          scaled_efficientnet(0, 1.0, 1.0, 0.2, 224),
          scaled_efficientnet(1, 1.0, 1.1, 0.2, 240),
          scaled_efficientnet(2, 1.1, 1.2, 0.3, 260),
          scaled_efficientnet(3, 1.2, 1.4, 0.3, 300),
          scaled_efficientnet(4, 1.4, 1.8, 0.4, 380),
          scaled_efficientnet(5, 1.6, 2.2, 0.4, 456),
          scaled_efficientnet(6, 1.8, 2.6, 0.5, 528),
          scaled_efficientnet(7, 2.0, 3.1, 0.5, 600)};
}

}  // namespace gradus::upstride
