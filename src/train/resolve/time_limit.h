#pragma once

#include "data/dataset.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"

namespace gradus {

/// How long a run will take, in seconds.
struct Estimate {
  struct Time {
    double computing = 0;
    double loading = 0;
    double writing = 0;
  };
  Time in_epochs;  ///< All of them together.
  Time once;       ///< A probe, the report and the export.
};

/// Times a few batches of a run, in this process alone.
using Estimator = std::function<Estimate(const RunConfig& config, const Dataset& data)>;

/// The settings of a new run with its recipe begun, and with the epochs that fit into time_limit. Where the
/// user has set those, or not even one fits, the pictures get smaller. Throws if nothing fits. All ranks must
/// call it together.
Settings within_time_limit(const Settings& given, const Dataset& data, const Ranks& ranks,
                           const Estimator& estimate);

}  // namespace gradus
