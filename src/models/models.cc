#include "models/models.h"

#include "base/shape.h"
#include "base/table.h"

namespace gradus {

const std::vector<Model>& models() {
  static const std::vector<Model> kModels = [] {
    std::vector<Model> all;
    for (const auto family : {mnist_cnn_family, resnet_family}) {
      for (Model& model : family()) all.push_back(std::move(model));
    }
    return all;
  }();
  return kModels;
}

const Model& default_model(const Shape& image) {
  return *find_named(models(), std::max(image[0], image[1]) < 32 ? "mnist_cnn" : "resnet20");
}

int64_t parameter_count(const Scope& scope) {
  int64_t count = 0;
  for (const Variable parameter : scope.parameters()) count += element_count(parameter.shape());
  return count;
}

}  // namespace gradus
