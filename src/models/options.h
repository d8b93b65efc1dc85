#pragma once

#include <map>
#include <optional>
#include <string>

#include "nn/algebra.h"

namespace gradus {

/// Which layers compute in an algebra, and how. The texts are those of the settings.
struct AlgebraOptions {
  const Algebra* numbers = algebras().data();
  bool in_body = true;
  bool in_classifier = true;
  std::optional<int64_t> blocks;  ///< The body leaves it after so many. The stem counts as one.
  std::string entry = "basic";
  std::string exit = "basic";
  /// In place of the model's own.
  std::optional<std::string> initializer;
  std::optional<bool> whitens;
};

/// The width of each layer that a search decides, by its name.
using Architecture = std::map<std::string, int64_t>;

struct ModelOptions {
  int64_t classes = 10;
  int64_t factor = 1;  ///< Divides the widths.
  double dropout = 0;  ///< Before the classifier.
  double drop_path = 0;
  Value progress;  ///< From 0 to 1 over the training, for a drop-path that ramps. Without it, 1.
  bool has_auxiliary_head = true;
  double norm_epsilon = 1e-6;  ///< Of layer norms.
  bool pools_patches =
      false;  ///< Whether a transformer's features are its class token and its patches' mean.
  /// Whether a transformer computes its patches' tokens to the end, and notes them in the Assembly.
  bool keeps_patches = false;
  /// The [H, W] that a transformer's position embeddings are made for. By default that of the images.
  Shape input_size;
  AlgebraOptions algebra;
  Architecture widths;                 ///< A layer that it lacks is as wide as it can be.
  std::map<std::string, Value> masks;  ///< In a search: [channels] for each of those layers.
};

}  // namespace gradus
