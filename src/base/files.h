#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace gradus {

namespace fs = std::filesystem;

/// A whole file. Throws an Error if it cannot be read or is longer than the limit.
std::string read_file(const fs::path& path, int64_t limit = std::numeric_limits<int64_t>::max());

/// The same without holding it.
void read_in_chunks(const fs::path& path, const std::function<void(std::string_view chunk)>& take);

/// For the name of a temporary file. Process numbers would collide among hosts that share a folder.
std::string unique_suffix();

/// Replaces a file, so that a reader or a crash finds all of the old content or all of the new. What is
/// written goes to a hidden file beside it, which is removed unless it is committed.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void append(std::string_view bytes);
  void overwrite(int64_t offset, std::string_view bytes);
  /// Throws unless the disk has room for a file of this size.
  void reserve(int64_t size);
  /// Returns once the content and the name are on the disk.
  void commit();

 private:
  fs::path path_, partial_;
  int descriptor_;
  int64_t size_ = 0;
};

/// Removes what the AtomicFiles of killed processes left in a folder.
void remove_partial_files(const fs::path& folder);

/// An AtomicFile in one call.
void write_file(const fs::path& path, std::string_view content);
void append_to_file(const fs::path& path, std::string_view content);
/// Waits until a file, or a folder's names, are on the disk, where its file system can tell.
void sync_to_disk(const fs::path& path);

/// What a folder holds, in no order; nothing where there is no such folder.
std::vector<fs::path> files_in(const fs::path& folder);

/// Makes a folder and its parents. Throws an Error if files cannot be written there.
void make_writable_folder(const fs::path& path);

/// Whether anything is at the path; false too where the system will not say.
bool path_exists(const fs::path& path);
bool is_folder(const fs::path& path);

/// Keeps other processes that ask for it out of a folder, for as long as it lives.
class FolderLock {
 public:
  /// What to do where another process has it.
  enum class Busy : uint8_t { refuse, wait };

  explicit FolderLock(const fs::path& folder, Busy busy = Busy::refuse);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace gradus
