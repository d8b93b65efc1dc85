#pragma once

#include "train/probe/features.h"

namespace gradus {

/// Gives each feature a mean of 0 and a variance of 1 over a split. One that never varies becomes 0.
struct Standardizer {
  explicit Standardizer(const Features& features);

  void read(const Features& features, int64_t index, std::span<float> standardized) const;

  std::vector<float> mean, scale;
};

}  // namespace gradus
