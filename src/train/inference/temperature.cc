#include "train/inference/temperature.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"

namespace gradus {
namespace {

constexpr int64_t kMaxLogitsKept = 1 << 19;
constexpr int64_t kExamplesKeptAnyway = 500;
/// The temperature is sought between this and its inverse.
constexpr double kHighestTemperature = 20;

}  // namespace

TemperatureFit::TemperatureFit(int64_t examples, int64_t classes)
    : classes_(classes),
      stride_(std::max<int64_t>(
          1, ceil_div(examples, std::max(kExamplesKeptAnyway, kMaxLogitsKept / classes)))) {}

bool TemperatureFit::add(std::span<const float> logits, int32_t label) {
  // An even sample that no period in the order of the examples can meet.
  const bool is_drawn = (static_cast<uint64_t>(offered_++) * 0x9E3779B97F4A7C15U >> 32) % stride_ == 0;
  if (!is_drawn || !std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }))
    return false;
  const float greatest = std::ranges::max(logits);
  for (const float logit : logits) logits_.push_back(logit - greatest);
  labels_.push_back(label);
  return true;
}

std::optional<double> TemperatureFit::temperature() const {
  const int64_t count = std::ssize(labels_);
  if (count < kFewestExamples || classes_ < 2) return std::nullopt;
  // As in Platt's scaling, the labels are doubted a little. Without mistakes, the best temperature would be
  // 0.
  const double doubt = 1.0 / static_cast<double>(count + 2);
  const auto slope_at = [&](double inverse) {
    double slope = 0;
    for (int64_t i = 0; i < count; ++i) {
      const std::span<const float> logits = std::span(logits_).subspan(i * classes_, classes_);
      double total = 0;
      double weighted = 0;
      double runner_up = -HUGE_VAL;
      for (int64_t k = 0; k < classes_; ++k) {
        const double odds = std::exp(inverse * logits[k]);
        total += odds;
        weighted += odds * logits[k];
        if (k != labels_[i]) runner_up = std::max<double>(runner_up, logits[k]);
      }
      slope += weighted / total - (1 - doubt) * logits[labels_[i]] - doubt * runner_up;
    }
    return slope;
  };
  // The loss is convex in the inverse of the temperature.
  double low = 1 / kHighestTemperature;
  double high = kHighestTemperature;
  for (int turn = 0; turn < 20; ++turn) {
    const double middle = std::sqrt(low * high);
    (slope_at(middle) > 0 ? high : low) = middle;
  }
  return std::round(1000 / low) / 1000;
}

float TemperatureFit::confidence(int64_t kept, double temperature) const {
  double total = 0;
  for (const float logit : std::span(logits_).subspan(kept * classes_, classes_))
    total += std::exp(logit / temperature);
  return static_cast<float>(1 / total);
}

}  // namespace gradus
