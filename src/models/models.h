#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gradus/nn.h"

namespace gradus {

struct ModelOptions {
  int64_t classes = 10;
  double dropout = 0;  ///< Before the classifier.
};

struct Model {
  std::string name;
  std::string description;
  Shape input;  ///< The [H, W, C] that it was designed for. It takes other sizes too.
  int64_t classes = 10;
  /// From images [N, H, W, C] to logits [N, classes].
  std::function<Value(const Scope& scope, Value images, const ModelOptions& options)> build;
};

const std::vector<Model>& models();
/// The model for images of this [H, W, C], when the user names none.
const Model& default_model(const Shape& image);
int64_t parameter_count(const Scope& scope);

// One file a family.
std::vector<Model> inverted_residual_family();
std::vector<Model> mnist_cnn_family();
std::vector<Model> resnet_family();

}  // namespace gradus
