#pragma once

#include <array>
#include <cstdint>

namespace gradus {

/// What Random(key).normal() gives, up to the rounding of a double, but drawn in vectors: a model starts from
/// millions of them.
class Normals {
 public:
  explicit Normals(uint64_t key) : key_(key) {}

  double next() {
    if (position_ % kBlock == 0) draw_block();
    return block_[position_++ % kBlock];
  }

 private:
  static constexpr uint64_t kBlock = 256;
  void draw_block();

  uint64_t key_;
  uint64_t position_ = 0;
  std::array<double, kBlock> block_{};
};

}  // namespace gradus
