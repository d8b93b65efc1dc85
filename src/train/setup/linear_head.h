#pragma once

#include <optional>

#include "gradus/graph.h"

namespace gradus {

/// The last layer of a model whose logits are features x weight + bias.
struct LinearHead {
  /// Nothing for a model that ends in another way.
  static std::optional<LinearHead> of(Value logits);

  Value features;  ///< [N, features]
  Variable weight, bias;
};

}  // namespace gradus
