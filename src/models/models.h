#pragma once

#include <functional>
#include <string>
#include <vector>

#include "models/layers.h"

namespace gradus {

struct Model {
  std::string name;
  std::string description;
  Shape input;  ///< The [H, W, C] that it was designed for. It takes other sizes too.
  int64_t classes = 10;
  /// From images [N, H, W, C] to logits [N, classes].
  std::function<Value(Layers& layers, Value images)> build;
  /// The model's default rates. drop_path is unset if the model has no stochastic depth.
  std::optional<double> drop_path;
  double dropout = 0;
  std::string recording;           ///< The serialized graph of a model defined in Python; see own_model.h.
  int64_t patch = 0;               ///< The side of a transformer's patches. 0 for other models.
  std::string weights;             ///< The name of good weights for it on the hub, if there are any.
  double fine_tuning_rate = 1e-4;  ///< With AdamW, in batches of 16.
};

/// The parameter that holds a transformer's position embeddings.
inline constexpr const char* kPositions = "pos_embed";

const std::vector<Model>& models();
/// The model for images of this [H, W, C], when the user names none: to train, or to search.
const Model& default_model(const Shape& image, bool searched = false);
Assembly assemble(const Model& model, const Scope& scope, Value images, const ModelOptions& options);
int64_t parameter_count(const Scope& scope);

// One file a family.
std::vector<Model> airbench_family();
std::vector<Model> convnext_family();
std::vector<Model> inverted_residual_family();
std::vector<Model> mnist_cnn_family();
std::vector<Model> resnet_family();
std::vector<Model> vit_family();

}  // namespace gradus
