#pragma once

#include <span>
#include <variant>

#include "data/dataset.h"

namespace gradus {

/// Images in the caller's memory, which must outlive all that is made of them.
struct ImageArray {
  Shape image() const { return {shape.begin() + 1, shape.end()}; }

  Shape shape;  ///< [N, H, W, C]
  /// Bytes are divided by 255.
  std::variant<std::span<const uint8_t>, std::span<const float>> pixels;
};

struct LabelledImages {
  ImageArray images;
  std::vector<int32_t> labels;
};

/// Errors name `origin`.
Split split_of(const std::string& origin, const LabelledImages& examples);

/// `classes` is empty where the labels have no names.
Dataset dataset_of(const LabelledImages& train, const std::optional<LabelledImages>& validation,
                   const std::vector<std::string>& classes);

}  // namespace gradus
