#pragma once

#include "data/loader.h"

namespace gradus {

/// The room that a plan keeps for decoding pictures, judged by a sample of them.
struct DecodingPlan {
  DecodingPlan() = default;
  DecodingPlan(std::initializer_list<const Loader*> loaders, int thread_count, int64_t limit);

  /// What the sample takes at the peak.
  int64_t bytes() const { return std::max(largest, threads * allowance); }
  /// What stays free beyond the peak, for a picture that is larger than any of the sample.
  int64_t margin() const { return largest; }
  /// Configures `budget` with the per-thread allowance, plus `spare` bytes that the threads share.
  void grant(DecodeBudget& budget, int64_t spare) const;

  int threads = 1;
  int64_t largest = 0;
  /// Bytes that each thread may use to decode. 0 if the threads must decode one at a time.
  int64_t allowance = 0;
};

}  // namespace gradus
