#pragma once

#include <optional>
#include <span>
#include <vector>

namespace gradus {

/// Temperature scaling (Guo et al., 2017): one number that divides the logits, so that the probabilities of
/// held-out examples are right on average.
class TemperatureFit {
 public:
  static constexpr int64_t kFewestExamples = 30;

  /// Of many examples with many classes, it keeps an even sample.
  TemperatureFit(int64_t examples, int64_t classes);

  /// Returns whether it has kept them.
  bool add(std::span<const float> logits, int32_t label);
  /// The one with the lowest cross-entropy. Nothing with too few examples.
  std::optional<double> temperature() const;
  /// The probability of the likeliest class, for an example that was kept.
  float confidence(int64_t kept, double temperature) const;

 private:
  int64_t classes_, stride_, offered_ = 0;
  std::vector<float> logits_;  // Less the greatest of each example.
  std::vector<int32_t> labels_;
};

}  // namespace gradus
