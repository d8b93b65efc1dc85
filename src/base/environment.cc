#include "base/environment.h"

#include <cstdlib>
#include <sstream>

namespace gradus {

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

std::vector<std::filesystem::path> folders_in_variable(const char* name) {
  std::vector<std::filesystem::path> folders;
  std::istringstream list(environment_variable(name).value_or(""));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (folder.starts_with('/')) folders.emplace_back(folder);
  }
  return folders;
}

std::string expand_home(const std::string& path) {
  return path == "~" || path.starts_with("~/") ? environment_variable("HOME").value_or("~") + path.substr(1)
                                               : path;
}

std::filesystem::path cache_home() {
  return expand_home(environment_variable("XDG_CACHE_HOME").value_or("~/.cache"));
}

}  // namespace gradus
