#pragma once

#include "models/models.h"

namespace gradus {

/// The size of a model, layer by layer.
struct Census {
  std::vector<Assembly::Layer> layers;
  std::vector<Assembly::Part> parts;
  int64_t parameters = 0;              ///< The trainable ones.
  int64_t flops = 0;                   ///< Of the logits of one image. A multiply-add counts as two.
  std::vector<std::string> uncounted;  ///< The kinds of layer that `flops` leaves out for want of a rule.
};

/// For images of this [H, W, C]. It makes no weights.
Census census_of(const Model& model, const Shape& image, const ModelOptions& options);

/// A table of the layers, and the totals. Each line ends in a newline.
std::string to_text(const Census& census);
/// "88.05 MFLOPs"
std::string flops_in_words(int64_t flops);

}  // namespace gradus
