#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>

namespace gradus {

namespace fs = std::filesystem;

/// A whole file. Throws an Error if it cannot be read or is longer than the limit.
std::string read_file(const fs::path& path, int64_t limit = std::numeric_limits<int64_t>::max());

/// Replaces a file, so that a reader or a crash finds all of the old content or all of the new.
void write_file(const fs::path& path, std::string_view content);
void append_to_file(const fs::path& path, std::string_view content);

/// Makes a folder and its parents. Throws an Error if files cannot be written there.
void make_writable_folder(const fs::path& path);

/// With a leading ~ as the home folder: a shell leaves it alone in --name=~/path, and so does a config file.
std::string expand_home(const std::string& path);

/// Whether anything is at the path; false too where the system will not say.
bool path_exists(const fs::path& path);

/// Keeps other processes that ask for it out of a folder, for as long as it lives.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

/// The SHA-256 of the bytes, in hexadecimal.
std::string sha256(std::string_view bytes);

}  // namespace gradus
