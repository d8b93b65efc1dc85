#pragma once

#include "settings/settings.h"

namespace gradus {

/// A note on each setting that is not at its default, and that the chosen optimizer, schedule or kind of run
/// does not read.
std::vector<std::string> unread_settings(const Settings& settings);

}  // namespace gradus
