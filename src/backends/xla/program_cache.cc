#include "backends/xla/program_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/digest.h"
#include "base/environment.h"

namespace gradus::xla {
namespace {

constexpr size_t kShortestCachedText = 16 << 10;
constexpr uintmax_t kCacheLimitBytes = uintmax_t{2} << 30;
constexpr size_t kChecksumLength = 16;

std::string checksum_of(std::string_view program) { return fmt::format("{:016x}", content_hash(program)); }

std::string version_of(const fs::path& file) {
  std::error_code missing;
  return fmt::format("{} {} {}\n", file.string(), fs::file_size(file, missing),
                     fs::last_write_time(file, missing).time_since_epoch().count());
}

/// The CPU's plugin compiles for these, and hosts with other CPUs may share the home folder.
std::string cpu_features() {
  std::ifstream cpus("/proc/cpuinfo");
  std::string line;
  while (std::getline(cpus, line) && !line.starts_with("flags")) continue;
  return line;
}

void trim_programs(const fs::path& folder) {
  std::error_code ignored;  // Another process may be trimming too.
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::path& file : files_in(folder)) files.emplace_back(fs::last_write_time(file, ignored), file);
  std::ranges::sort(files, std::greater());
  uintmax_t total = 0;
  for (const auto& [last_use, file] : files) {
    if (const uintmax_t size = fs::file_size(file, ignored); !ignored) total += size;
    if (total > kCacheLimitBytes) fs::remove(file, ignored);
  }
}

}  // namespace

ProgramCache::ProgramCache(const Plugin& plugin)
    : compiler_(version_of(plugin.file) + environment_variable("XLA_FLAGS").value_or("") + cpu_features()) {
  for (const std::string& library : plugin.libraries) compiler_ += version_of(library);
}

std::optional<fs::path> ProgramCache::file_for(std::string_view text, std::string_view options,
                                               std::string_view device_kind) const {
  if (text.size() < kShortestCachedText) return std::nullopt;
  return cache_home() / "gradus" / "programs" /
         sha256(fmt::format("{}\n{}\n{}\n{}", compiler_, device_kind, options, text));
}

std::optional<std::string> ProgramCache::read(const fs::path& file) {
  if (!path_exists(file)) return std::nullopt;
  std::string program = read_file(file);
  const std::string checksum = program.substr(0, kChecksumLength);
  program.erase(0, kChecksumLength);
  if (checksum != checksum_of(program)) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
  return program;
}

void ProgramCache::write(const fs::path& file, std::string_view program) {
  make_writable_folder(file.parent_path());
  write_file(file, checksum_of(program).append(program));
  trim_programs(file.parent_path());
}

}  // namespace gradus::xla
