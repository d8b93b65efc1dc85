#include <cmath>

#include "models/inverted_network.h"
#include "models/models.h"

// The inverted-residual networks with timm's padding and initial weights.
namespace gradus {
namespace {

Model model(const std::string& name, const std::string& tag, const std::string& description,
            const InvertedNetwork& network) {
  const auto build = [=](Layers& s, Value x) {
    x = network.features(s, x);
    const double bound = 1 / std::sqrt(static_cast<double>(s.options().classes));
    return s.classify(x, "classifier", init::uniform(-bound, bound));
  };
  return {.name = name,
          .description = description,
          .input = {224, 224, 3},
          .classes = 1000,
          .build = build,
          .drop_path = 0,
          .weights = "timm/" + name + "." + tag};
}

}  // namespace

std::vector<Model> inverted_residual_family() {
  const std::string excited = "inverted residual blocks with squeeze-excite";
  return {model("mobilenetv2_100", "ra_in1k", "inverted residual blocks", mobilenet_v2()),
          model("mobilenetv3_small_100", "lamb_in1k", excited, mobilenet_v3_small()),
          model("mobilenetv3_large_100", "ra_in1k", excited, mobilenet_v3_large()),
          model("efficientnet_b0", "ra_in1k", excited, efficientnet())};
}

}  // namespace gradus
