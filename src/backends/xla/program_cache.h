#pragma once

#include "backends/xla/plugin.h"
#include "base/files.h"

namespace gradus::xla {

/// Compiled programs in the user's cache folder, by all that they depend on.
class ProgramCache {
 public:
  explicit ProgramCache(const Plugin& plugin);

  /// Nothing for a module so small that XLA compiles it at once.
  std::optional<fs::path> file_for(std::string_view text, std::string_view options,
                                   std::string_view device_kind) const;
  /// Nothing where the file is missing or damaged.
  static std::optional<std::string> read(const fs::path& file);
  /// Also removes the least recently used files that exceed the cache's limit.
  static void write(const fs::path& file, std::string_view program);

 private:
  std::string compiler_;  // Tells the plugin, its libraries, its flags and the host's CPU from others.
};

}  // namespace gradus::xla
