#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "gradus/tensor.h"

namespace gradus::xla {

/// Images as a byte for each number: the nearest of 256 even levels from the lowest to the highest number of
/// its image and channel. That is about as fine as bf16, and does not depend on the rest of the batch.
struct Quantizer {
  /// Whether a tensor of this type holds images.
  static bool suits(const TensorType& type);
  /// The module that takes the bytes and the tables, and gives the numbers.
  static std::string decoder(const Shape& images);

  /// Returns false if a number is not finite.
  bool encode(std::span<const float> numbers, const Shape& images, ThreadPool& pool);

  std::vector<uint8_t> bytes;
  std::vector<float> tables;  ///< [2, N, C]: the lowest levels, and the steps between levels.
};

}  // namespace gradus::xla
