#include "train/inference/proportion.h"

#include <fmt/format.h>

#include <cmath>

namespace gradus {

std::string Estimated::interval_in_words() const {
  return fmt::format("{:.1f} to {:.1f}", 100 * low, 100 * high);
}

std::optional<Estimated> proportion(int64_t part, int64_t whole) {
  if (whole <= 0) return std::nullopt;
  constexpr double kZ = 1.959963984540054;
  const auto k = static_cast<double>(part);
  const auto n = static_cast<double>(whole);
  const double centre = (k + kZ * kZ / 2) / (n + kZ * kZ);
  const double reach = kZ * std::sqrt(k * (n - k) / n + kZ * kZ / 4) / (n + kZ * kZ);
  return Estimated{k / n, part == 0 ? 0 : centre - reach, part == whole ? 1 : centre + reach};
}

Estimated mean_of(const std::vector<Estimated>& shares) {
  double sum = 0;
  double below = 0;
  double above = 0;
  for (const auto& [value, low, high] : shares) {
    sum += value;
    below += (value - low) * (value - low);
    above += (high - value) * (high - value);
  }
  const auto count = static_cast<double>(shares.size());
  return {sum / count, (sum - std::sqrt(below)) / count, (sum + std::sqrt(above)) / count};
}

}  // namespace gradus
