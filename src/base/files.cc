#include "base/files.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace gradus {
namespace {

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

}  // namespace

std::string read_file(const fs::path& path, int64_t limit) {
  const File file = open_file(path, "rbe");
  std::string content;
  std::error_code unknown_size;
  const auto size = static_cast<int64_t>(fs::file_size(path, unknown_size));
  if (!unknown_size && size <= limit) content.reserve(size);
  std::array<char, 1 << 16> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    content.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ssize(content) > limit) {
      throw error(path.string(), "is larger than the limit of {}", in_mebibytes(limit)).fix("check the path");
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw error(path.string(), "cannot be read: {}", last_failure())
        .fix("check the path and its permissions");
  }
  return content;
}

void write_file(const fs::path& path, std::string_view content) {
  const fs::path partial =
      path.parent_path() / fmt::format(".{}.{}.partial", path.filename().string(), getpid());
  const File file = open_file(partial, "wbe");
  if (!put(file, content) || fsync(fileno(file.get())) != 0 ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    const std::string cause = last_failure();
    unlink(partial.c_str());
    throw write_failure(path, cause);
  }
}

void append_to_file(const fs::path& path, std::string_view content) {
  const File file = open_file(path, "abe");
  if (!put(file, content)) throw write_failure(path, last_failure());
}

void make_writable_folder(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure || access(path.c_str(), W_OK | X_OK) != 0) {
    throw error(path.string(), "cannot be used as a folder: {}", failure ? failure.message() : last_failure())
        .fix("choose a place where you can write");
  }
}

std::string expand_home(const std::string& path) {
  const char* home = std::getenv("HOME");
  return home != nullptr && (path == "~" || path.starts_with("~/")) ? home + path.substr(1) : path;
}

FolderLock::FolderLock(const fs::path& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
  // Other failures mean a file system without locks, which is no reason to stop.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    throw error(folder.string(), "is in use by another process")
        .fix("wait for it to end, or choose another folder");
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

bool path_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace gradus
