#pragma once

#include "gradus/optim.h"
#include "nn/scope.h"
#include "settings/run_config.h"

namespace gradus {

/// What a schedule feeds to each update.
struct Rates {
  Value rate;
  Value momentum;   ///< Unset unless it is scheduled.
  Value of_groups;  ///< [kMaxParameterGroups], if there are any.
};

/// Clipping, each group's optimizer and Lookahead, as one chain. The model's scope knows each parameter's
/// role.
optim::Transform optimizer_of(const OptimizerConfig& config, const Rates& rates, const Scope& model);

}  // namespace gradus
