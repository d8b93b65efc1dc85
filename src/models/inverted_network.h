#pragma once

#include "models/layers.h"

// MobileNetV2 (Sandler et al., 2018), MobileNetV3 (Howard et al., 2019) and EfficientNet (Tan and Le, 2019)
// are one network with different tables. The tensors have timm's names.
namespace gradus {

struct InvertedBlock {
  int64_t kernel, stride;
  double expansion;
  int64_t channels;
  int repeats = 1;  ///< Only the first has the stride.
  bool excites = false;
  const Activation* activation = nullptr;  ///< By default the network's.
};

using InvertedStages = std::vector<std::vector<InvertedBlock>>;

struct InvertedNetwork {
  /// Decides how the factor narrows the widths, and which of them are then multiples of 8.
  enum class Kind : uint8_t {
    mobilenet_v2,
    /// It has a last stage of one convolution, its head comes after the pooling, and its squeeze-excite has
    /// a hard gate and is sized by the block's wide part.
    mobilenet_v3,
    efficientnet,
  };

  /// From images to the pooled features.
  Value features(Layers& s, Value x) const;

  Kind kind;
  int64_t stem;
  InvertedStages stages;
  int64_t head;
  int64_t stem_stride = 2;
  bool head_has_bias = false;
};

/// The nearest multiple of 8, but not more than a tenth below.
int64_t rounded_width(double channels);

// The published networks.
InvertedNetwork mobilenet_v2();
InvertedNetwork mobilenet_v3_small();
InvertedNetwork mobilenet_v3_large();
InvertedNetwork efficientnet(double width = 1, double depth = 1);

}  // namespace gradus
