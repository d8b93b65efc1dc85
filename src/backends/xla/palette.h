#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "gradus/tensor.h"

namespace gradus::xla {

/// Images as a byte for each number, and a table for each channel of a block of images. Nothing is lost, so
/// it serves only where a channel has few values: pixels that were moved and normalised, but not blended.
struct Palette {
  static constexpr int64_t kColours = 256;

  /// Whether a tensor of this type is worth a try.
  static bool suits(const TensorType& type);
  /// The module that takes the bytes and the tables, and gives the numbers.
  static std::string decoder(const Shape& images);

  /// Returns false if a channel has too many values.
  bool encode(std::span<const float> numbers, const Shape& images, ThreadPool& pool);

  std::vector<uint8_t> bytes;
  std::vector<float> tables;
};

}  // namespace gradus::xla
