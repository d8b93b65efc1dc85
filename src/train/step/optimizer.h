#pragma once

#include "gradus/optim.h"
#include "settings/settings.h"

namespace gradus {

/// Gives the optimizer that the settings name its own defaults.
void resolve_optimizer(Settings& settings);

/// Clipping, the named optimizer and Lookahead, as one chain. The momentum is read only if it is scheduled.
optim::Transform optimizer_of(const Settings& settings, Value rate, Value momentum,
                              const std::vector<Variable>& weights = {});

/// A note on each setting that is not at its default, and that this optimizer or schedule does not read.
std::vector<std::string> unread_settings(const Settings& settings);

}  // namespace gradus
