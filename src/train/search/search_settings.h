#pragma once

#include "settings/settings.h"

// What the settings of a search mean.
namespace gradus {

bool is_search(const Settings& settings);

/// Gives the settings that the user left alone a search's defaults, and refuses those that a search cannot
/// have.
void resolve_search(Settings& settings);

/// The architecture's optimizer and schedule, in the places where the weights have theirs.
Settings architecture_settings(const Settings& settings);

/// A note on each setting that is not at its default, and that a search, or else a training, does not read.
std::vector<std::string> unread_search_settings(const Settings& settings);

}  // namespace gradus
