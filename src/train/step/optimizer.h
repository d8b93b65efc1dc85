#pragma once

#include "gradus/optim.h"
#include "nn/scope.h"
#include "settings/run_config.h"

namespace gradus {

/// Clipping, the named optimizer and Lookahead, as one chain. `momentum` is unset unless it is scheduled.
optim::Transform optimizer_of(const OptimizerConfig& config, Value rate, Value momentum,
                              const Head& head = {});

}  // namespace gradus
