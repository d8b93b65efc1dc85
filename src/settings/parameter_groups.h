#pragma once

#include "settings/run_config.h"

// The setting optimizer.groups: a list of mappings, each with `parameters`, keys of `optimizer`, and perhaps
// a `schedule` with keys of that section.
namespace gradus {

SettingType parameter_groups_type();
/// From the optimizer's given_groups.
std::vector<ParameterGroup> parameter_groups_of(const OptimizerConfig& optimizer);

}  // namespace gradus
