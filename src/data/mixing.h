#pragma once

#include <span>

#include "base/random.h"
#include "data/dataset.h"

namespace gradus {

/// Mixup (Zhang et al., 2018) and CutMix (Yun et al., 2019). With both, each example tosses a coin.
struct Mixing {
  /// The first example of an update goes with the last, and so on. Without mixing, it is the position itself.
  int64_t partner_of(int64_t position, int64_t epoch_size) const;
  /// Mixes the partner into pixels of its shape, and returns its share, which is about Beta(alpha, alpha).
  float mix(std::span<float> pixels, const Image& partner, Random random) const;

  double mixup_alpha = 0;
  double cutmix_alpha = 0;
  int64_t update_size = 1;
};

}  // namespace gradus
