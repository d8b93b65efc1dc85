#pragma once

#include "data/dataset.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"

namespace gradus {

/// Throws on a rank whose data or resolved settings would make another run than the leader's. Paths of the
/// data, threads and limits may differ. All ranks must call it together.
void check_agreement(const RunConfig& config, const Dataset& data, const Ranks& ranks);

}  // namespace gradus
