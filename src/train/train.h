#pragma once

#include "settings/settings.h"
#include "train/ranks/ranks.h"

namespace gradus {

/// A whole run: reads the data, resumes if it can, trains, evaluates and exports, or searches. The notes join
/// its opening summary, and any config of UpStride's is saved as conf.yml. After a signal it saves a
/// checkpoint and throws Stopped.
void train(Settings settings, const Ranks& ranks = {}, const std::vector<std::string>& notes = {},
           const Json& upstride_config = {});

}  // namespace gradus
