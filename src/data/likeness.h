#pragma once

#include <array>

#include "data/canvas.h"

namespace gradus {

/// What stays of a picture when it is saved again, in another format or at another size.
class Likeness {
 public:
  /// Of the whole of an open canvas.
  explicit Likeness(Canvas& canvas);

  /// Pictures that match differ in brightness by no more than this.
  static constexpr float kBrightnessReach = 1.5;
  /// From 0 to 255.
  float brightness() const { return brightness_; }
  /// Locality-sensitive hashes. Pictures that match share at least one, but for about one pair in 5,000 of
  /// those that only just match. Unrelated pictures seldom do.
  static constexpr size_t kHashes = 12;
  std::array<uint32_t, kHashes> hashes() const;

  bool matches(const Likeness& other) const;

 private:
  static constexpr int64_t kSide = 16;

  std::array<uint8_t, kSide * kSide> grey_{};
  std::array<float, 3> colour_{};  // The mean of each channel.
  float brightness_ = 0;
  float variance_ = 0;  // Of the grey pixels.
};

}  // namespace gradus
