#pragma once

#include "backends/cpu/limits.h"
#include "gradus/tensor.h"
#include "runtime/profile.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"

namespace gradus {

struct BenchResult {
  std::string model;
  Shape batch;  ///< [N, H, W, C]
  int processes = 1;
  int threads = 0;  ///< In each.
  int64_t steps = 0;
  double median_seconds = 0;  ///< Of a step; with accumulation, of an update divided by its steps.
  double least_seconds = 0;
  int64_t planned_bytes = 0;
  int64_t peak_bytes = 0;
  // Only when asked for.
  Profile profile;  ///< Over all the timed steps.
  cpu::Limits limits;
};

/// Times the step that `train` runs, or a probe's pass through its network, on one batch that is loaded once.
/// Unless the settings name data, the images have the size that the model was designed for.
BenchResult bench(Settings settings, double seconds, bool with_profile, const Ranks& ranks = {});

}  // namespace gradus
