#pragma once

#include "settings/table.h"

namespace gradus {

/// The setting with this name or Flax alias, or null.
const Setting* find_setting(std::string_view key);
/// Whether the key is a section, such as "optimizer".
bool is_section(std::string_view key);
/// The setting that an unknown key was most likely meant to be.
/// Empty if none is close.
std::string_view nearest_setting(std::string_view key);
/// The setting that an option such as --lr is short for, or else the key. A section that is given a mapping
/// stays one.
std::string in_full(std::string_view key, std::string_view value);

/// For an error: a value in quotes, or what kind it is.
std::string in_words(const Yaml& value);

}  // namespace gradus
