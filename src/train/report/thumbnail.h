#pragma once

#include "formats/onnx/translate.h"
#include "gradus/tensor.h"

namespace gradus {

/// A small copy of what a model sees, for people.
struct Thumbnail {
  static constexpr int64_t kLongestSide = 128;

  /// From one image of an [N, H, W, C] batch, with the normalisation undone.
  Thumbnail(const Tensor& images, int64_t slot, const onnx::Normalization& normalization,
            int64_t longest_side = kLongestSide);

  int64_t height = 0;
  int64_t width = 0;
  std::vector<uint8_t> pixels;  ///< RGB
};

}  // namespace gradus
