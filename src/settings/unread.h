#pragma once

#include "settings/settings.h"

namespace gradus {

/// A note on each setting that is not at its default, and that the chosen optimizer, schedule or kind of run
/// does not read.
std::vector<std::string> unread_settings(const Settings& settings);

/// The settings that the user has given, and that only training by gradients reads.
std::vector<std::string_view> gradient_settings_given(const Settings& settings);

}  // namespace gradus
