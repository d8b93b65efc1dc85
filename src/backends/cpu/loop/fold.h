#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace gradus::cpu {

/// The two ways to reduce.
struct Fold {
  float identity() const { return is_max ? -std::numeric_limits<float>::infinity() : 0; }
  static float larger(float a, float b) { return a < b || std::isnan(b) ? b : a; }
  float operator()(float a, float b) const { return is_max ? larger(a, b) : a + b; }

  /// to[i % width] takes in from[i], for each i below count.
  void operator()(const float* from, int64_t count, float* to, int64_t width) const {
    for (int64_t start = 0; start < count; start += width) {
      const float* row = from + start;
      const int64_t length = std::min(width, count - start);
      if (is_max) {
        for (int64_t i = 0; i < length; ++i) to[i] = larger(to[i], row[i]);
      } else {
        for (int64_t i = 0; i < length; ++i) to[i] += row[i];
      }
    }
  }

  bool is_max = false;
};

}  // namespace gradus::cpu
