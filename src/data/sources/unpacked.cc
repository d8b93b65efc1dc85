#include "data/sources/unpacked.h"

#include <algorithm>
#include <array>

#include "base/digest.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/messages.h"
#include "base/text.h"
#include "data/sources/picture_files.h"
#include "formats/archive.h"

namespace gradus {
namespace {

std::string version_of(const fs::path& archive) {
  const FileStamp stamp = stamp_of(archive);
  if (!stamp.is_recent) return std::to_string(stamp.key);
  ContentHash hash;
  read_in_chunks(archive, [&](std::string_view chunk) { hash.add(chunk); });
  return fmt::format("{} {}", stamp.key, hash.value());
}

}  // namespace

bool is_archive_name(std::string_view name) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(std::array{".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst"},
                             [&](const char* ending) { return lower.ends_with(ending); });
}

fs::path unpacked(const fs::path& archive) {
  const fs::path home = cache_home() / "gradus" / "archives" /
                        sha256(fs::absolute(archive).lexically_normal().string()).substr(0, 16);
  make_writable_folder(home);
  fs::permissions(home, fs::perms::owner_all);
  const FolderLock lock(home, FolderLock::Busy::wait);
  fs::path folder = home / archive.filename();
  const fs::path marker = home / "version";  // It is written last.
  const std::string version = version_of(archive);
  if (path_exists(marker) && is_folder(folder) && read_file(marker) == version) return folder;

  fs::remove(marker);
  fs::remove_all(folder);
  try {
    show_status("unpacking " + printable(archive.string()));
    unpack(archive, folder);
    show_status("");
  } catch (...) {
    show_status("");
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
  write_file(marker, version);
  return folder;
}

}  // namespace gradus
