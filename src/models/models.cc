#include "models/models.h"

#include "base/shape.h"
#include "base/table.h"
#include "models/upstride/shared.h"

namespace gradus {

const std::vector<Model>& models() {
  static const std::vector<Model> kModels = [] {
    std::vector<Model> all;
    for (const auto family : {mnist_cnn_family, resnet_family, inverted_residual_family, convnext_family,
                              vit_family, airbench_family, upstride::plain_family, upstride::residual_family,
                              upstride::inverted_residual_family, upstride::nasnet_family,
                              upstride::pdarts_family, upstride::complex_family, upstride::fbnet_family}) {
      for (Model& model : family()) all.push_back(std::move(model));
    }
    return all;
  }();
  return kModels;
}

const Model& default_model(const Shape& image, bool searched) {
  const int64_t side = std::max(image[0], image[1]);
  if (side < 32) return *find_named(models(), "mnist_cnn");
  if (side <= 64) return *find_named(models(), searched ? "upstride/FBNet_MobileNetV2CIFARUP" : "resnet20");
  return *find_named(models(), searched ? "upstride/FBNet_MobileNetV2Imagenet" : "resnet18");
}

Assembly assemble(const Model& model, const Scope& scope, Value images, const ModelOptions& options) {
  Assembly assembly;
  Layers layers(scope, options, assembly);
  assembly.logits = model.build(layers, layers.begin(images));
  return assembly;
}

int64_t parameter_count(const Scope& scope) {
  int64_t count = 0;
  for (const Variable parameter : scope.parameters()) count += element_count(parameter.shape());
  return count;
}

}  // namespace gradus
