#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace gradus {

/// How often a model is right at each level of its confidence, which is the probability of its answer.
struct Reliability {
  struct Level {
    int64_t examples = 0, correct = 0;
    double confidence = 0;  ///< Their sum.
  };

  void count(double confidence, bool is_correct);
  Reliability& operator+=(const Reliability& more);

  /// The examples with at least this confidence, and those of them that are right.
  std::pair<int64_t, int64_t> from(int percent) const;
  double mean_confidence() const;
  /// The mean gap between confidence and accuracy, over ten bins of equal width.
  double calibration_error() const;

  std::array<Level, 100> levels;  ///< One for each percent.
};

}  // namespace gradus
