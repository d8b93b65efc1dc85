#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <system_error>

#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"

namespace gradus {
namespace {

constexpr std::string_view kPartial = ".partial";

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

File open_file(const fs::path& path, const char* mode) {
  return {std::fopen(path.c_str(), mode), std::fclose};
}

bool put(const File& file, std::string_view content) {
  return file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
         std::fflush(file.get()) == 0;
}

std::string last_failure() { return std::generic_category().message(errno); }

std::runtime_error write_failure(const fs::path& path, const std::string& cause) {
  return std::runtime_error(fmt::format("{}: cannot be written: {}", printable(path.string()), cause));
}

/// Follows links. A rename would replace a link, a pipe or a device, and write nothing to it.
fs::path plain_file_at(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code missing;
  if (fs::is_other(path, missing)) throw write_failure(path, "it is no plain file");
  for (int links = 0; links < kMaxLinks && fs::is_symlink(path, missing); ++links)
    path = path.parent_path() / fs::read_symlink(path);
  return path;
}

}  // namespace

void read_in_chunks(const fs::path& path, const std::function<void(std::string_view chunk)>& take) {
  const File file = open_file(path, "rbe");
  std::array<char, 1 << 16> block;
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0)
    take({block.data(), std::fread(block.data(), 1, block.size(), file.get())});
  if (!file || std::ferror(file.get()) != 0) {
    throw error(path.string(), "cannot be read: {}", last_failure())
        .fix("check the path and its permissions");
  }
}

std::string read_file(const fs::path& path, int64_t limit) {
  const auto check = [&](int64_t size) {
    if (size > limit)
      throw error(path.string(), "is larger than the limit of {}", in_mebibytes(limit)).fix("check the path");
  };
  std::string content;
  std::error_code unknown_size;
  if (const auto size = static_cast<int64_t>(fs::file_size(path, unknown_size)); !unknown_size) {
    check(size);
    content.reserve(size);
  }
  read_in_chunks(path, [&](std::string_view chunk) { check(std::ssize(content += chunk)); });
  return content;
}

std::string unique_suffix() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}", entropy(), entropy());
}

AtomicFile::AtomicFile(fs::path path)
    : path_(plain_file_at(std::move(path))),
      partial_(path_.parent_path() /
               fmt::format(".{}.{}{}", path_.filename().string(), unique_suffix(), kPartial)),
      descriptor_(open(partial_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw write_failure(path_, last_failure());
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  unlink(partial_.c_str());
}

void AtomicFile::append(std::string_view bytes) {
  overwrite(size_, bytes);
  size_ += std::ssize(bytes);
}

void AtomicFile::overwrite(int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0) throw write_failure(path_, last_failure());
    bytes.remove_prefix(written);
    offset += written;
  }
}

void AtomicFile::reserve(int64_t size) {
  errno = posix_fallocate(descriptor_, 0, size);
  // Other failures mean a file system that cannot tell beforehand.
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) throw write_failure(path_, last_failure());
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || std::rename(partial_.c_str(), path_.c_str()) != 0)
    throw write_failure(path_, last_failure());
  sync_to_disk(path_.parent_path() / ".");
}

void remove_partial_files(const fs::path& folder) {
  for (const fs::path& file : files_in(folder)) {
    if (file.filename().string().starts_with('.') && file.extension() == kPartial) unlink(file.c_str());
  }
}

void write_file(const fs::path& path, std::string_view content) {
  AtomicFile file(path);
  file.append(content);
  file.commit();
}

void append_to_file(const fs::path& path, std::string_view content) {
  const File file = open_file(path, "abe");
  if (!put(file, content)) throw write_failure(path, last_failure());
}

void sync_to_disk(const fs::path& path) {
  if (const File file = open_file(path, "rbe")) fsync(fileno(file.get()));
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code failure;
  const fs::directory_iterator entries(folder, failure);
  if (failure && is_folder(folder))
    throw error(folder.string(), "cannot be read: {}", failure.message()).fix("check its permissions");
  return {begin(entries), end(entries)};
}

void make_writable_folder(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure || access(path.c_str(), W_OK | X_OK) != 0) {
    throw error(path.string(), "cannot be used as a folder: {}", failure ? failure.message() : last_failure())
        .fix("choose a place where you can write");
  }
}

FolderLock::FolderLock(const fs::path& folder, Busy busy)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
  // Other failures mean a file system without locks, which is no reason to stop.
  try {
    while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      if (busy == Busy::refuse) {
        throw error(folder.string(), "is in use by another process")
            .fix("wait for it to end, or choose another folder");
      }
      sleep_unless_stopped(0.1);
    }
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

FolderLock::~FolderLock() {
  flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile has the descriptor too.
  close(descriptor_);
}

bool path_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

}  // namespace gradus
