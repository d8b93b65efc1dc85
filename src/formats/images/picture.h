#pragma once

#include <algorithm>
#include <span>

#include "base/memory.h"

namespace gradus {

/// A file that claims more is refused before any pixel is decoded.
inline constexpr int64_t kMaxPixels = 500'000'000;

struct Region {
  int64_t bottom() const { return top + height; }
  int64_t right() const { return left + width; }

  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;
};

/// Red in the lowest byte, then green, blue and alpha.
using Pixel = uint32_t;

constexpr Pixel pixel_of(uint32_t red, uint32_t green, uint32_t blue, uint32_t alpha = 255) {
  return red | green << 8 | blue << 16 | alpha << 24;
}
constexpr uint32_t channel_of(Pixel pixel, int channel) { return pixel >> (8 * channel) & 255; }

/// Decoded pixels, row by row.
class Picture {
 public:
  /// Keeps its memory where that is enough. The pixels are left as they come.
  void resize(int64_t height, int64_t width) {
    height_ = height;
    width_ = width;
    if (const int64_t bytes = height * width * int64_t{sizeof(Pixel)}; bytes > memory_.size())
      memory_ = Memory(bytes);
  }
  void copy_from(const Picture& other, const Region& part) {
    resize(part.height, part.width);
    for (int64_t i = 0; i < height_; ++i) std::copy_n(other.row(part.top + i) + part.left, width_, row(i));
  }
  Region whole() const { return {0, 0, height_, width_}; }
  int64_t height() const { return height_; }
  int64_t width() const { return width_; }
  Pixel* row(int64_t index) const { return reinterpret_cast<Pixel*>(memory_.data()) + index * width_; }
  std::span<Pixel> pixels() const { return {row(0), row(height_)}; }

 private:
  int64_t height_ = 0;
  int64_t width_ = 0;
  Memory memory_;
};

/// Where decoded pixels lie in the whole picture: each stands for `shrink` x `shrink` of its pixels, from the
/// corner (top, left) on.
struct Coverage {
  int64_t top = 0;
  int64_t left = 0;
  int64_t shrink = 1;
};

}  // namespace gradus
