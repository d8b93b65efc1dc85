#include "train/inference/reliability.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace gradus {
namespace {

Reliability::Level total_of(std::span<const Reliability::Level> levels) {
  Reliability::Level total;
  for (const auto& [examples, correct, confidence] : levels)
    total = {total.examples + examples, total.correct + correct, total.confidence + confidence};
  return total;
}

}  // namespace

void Reliability::count(double confidence, bool is_correct) {
  if (!(confidence > 0)) return;
  Level& level = levels[std::min(99, static_cast<int>(100 * confidence))];
  level = total_of(std::array{level, Level{1, is_correct ? 1 : 0, confidence}});
}

Reliability& Reliability::operator+=(const Reliability& more) {
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = total_of(std::array{levels[i], more.levels[i]});
  return *this;
}

std::pair<int64_t, int64_t> Reliability::from(int percent) const {
  const Level total = total_of(std::span(levels).subspan(percent));
  return {total.examples, total.correct};
}

double Reliability::mean_confidence() const {
  const Level total = total_of(levels);
  return total.confidence / static_cast<double>(std::max<int64_t>(total.examples, 1));
}

double Reliability::calibration_error() const {
  double gaps = 0;
  for (size_t first = 0; first < levels.size(); first += 10) {
    const Level bin = total_of(std::span(levels).subspan(first, 10));
    gaps += std::abs(bin.confidence - static_cast<double>(bin.correct));
  }
  return gaps / static_cast<double>(std::max<int64_t>(total_of(levels).examples, 1));
}

}  // namespace gradus
