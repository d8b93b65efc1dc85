#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gradus {

/// Nothing where it is unset or empty.
std::optional<std::string> environment_variable(const char* name);
/// The absolute folders in a list such as PATH.
std::vector<std::filesystem::path> folders_in_variable(const char* name);

/// With a leading ~ as the home folder: a shell leaves it alone in --name=~/path, and so does a config file.
std::string expand_home(const std::string& path);
/// Where the user's programs keep their downloads.
std::filesystem::path cache_home();

}  // namespace gradus
