#include "train/probe/standardizer.h"

#include <cmath>

namespace gradus {

Standardizer::Standardizer(const Features& features) : mean(features.width()), scale(features.width()) {
  std::vector<float> row(features.width());
  std::vector<double> means(row.size());
  std::vector<double> squares(row.size());
  double count = 0;
  for (int64_t i = 0; i < features.size(); ++i) {  // Welford's method.
    if (!features.has(i)) continue;
    features.read(i, row);
    ++count;
    for (size_t j = 0; j < row.size(); ++j) {
      const double gap = row[j] - means[j];
      means[j] += gap / count;
      squares[j] += gap * (row[j] - means[j]);
    }
  }
  // A feature that hardly varies here, such as a ReLU that is nearly always off, must not swamp the others
  // elsewhere.
  double floor = 0;
  for (const double sum : squares) floor += 1e-4 * sum / static_cast<double>(squares.size());
  for (size_t j = 0; j < row.size(); ++j) {
    mean[j] = static_cast<float>(means[j]);
    const double variance = std::max(squares[j], floor) / std::max(count, 1.0);
    scale[j] = variance > 1e-12 * means[j] * means[j] && variance > 0
                   ? static_cast<float>(1 / std::sqrt(variance))
                   : 0;
  }
}

void Standardizer::read(const Features& features, int64_t index, std::span<float> standardized) const {
  features.read(index, standardized);
  for (size_t j = 0; j < mean.size(); ++j) standardized[j] = (standardized[j] - mean[j]) * scale[j];
}

}  // namespace gradus
