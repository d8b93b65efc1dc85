#pragma once

#include "settings/settings.h"

namespace gradus {

/// A whole run: reads the data, trains, evaluates and exports. The notes join its opening summary.
void train(Settings settings, std::vector<std::string> notes = {});

}  // namespace gradus
