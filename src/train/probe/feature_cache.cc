#include "train/probe/feature_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/digest.h"
#include "base/error.h"
#include "base/shape.h"

namespace gradus {
namespace {

struct CachedRow {
  uint64_t digest = 0;
  uint64_t checksum = 0;
};

Error cache_failure(const fs::path& folder, std::string_view verb) {
  return error(folder.string(), "the cache of features cannot be {}: {}", verb,
               std::generic_category().message(errno))
      .fix("make room there, or set XDG_CACHE_HOME to another folder; the same command then goes on");
}

bool write_at(int file, std::string_view bytes, int64_t offset) {
  for (ssize_t written = 0; !bytes.empty(); bytes.remove_prefix(written), offset += written) {
    written = pwrite(file, bytes.data(), bytes.size(), offset);
    if (written <= 0) return false;
  }
  return true;
}

}  // namespace

FeatureCache::FeatureCache(const fs::path& root, const std::string& key, int64_t width)
    : root_(root), folder_(root / key), width_(width) {
  make_writable_folder(root_);
  const FolderLock lock(root_, FolderLock::Busy::wait);
  make_writable_folder(folder_);
  // Features tell much about a picture, so only their owner may read them.
  const auto open_file = [&](const char* name) {
    return open((folder_ / name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  };
  digests_ = open_file("digests");
  features_ = digests_ < 0 ? -1 : open_file("features");
  if (features_ < 0) {
    const Error failure = cache_failure(folder_, "opened");
    close(digests_);
    throw Error(failure);
  }
  futimens(features_, nullptr);  // Marks its use, for trim().
}

FeatureCache::~FeatureCache() {
  close(digests_);
  close(features_);
}

std::vector<int64_t> FeatureCache::find(const std::vector<uint64_t>& digests) const {
  std::vector<int64_t> order(digests.size());
  std::iota(order.begin(), order.end(), 0);
  const auto digest_of = [&](int64_t index) { return digests[index]; };
  std::ranges::sort(order, {}, digest_of);

  std::vector<int64_t> rows(digests.size(), -1);
  std::vector<CachedRow> block(4096);
  std::vector<float> features(width_);
  for (int64_t first = 0;; first += std::ssize(block)) {
    const int64_t count =
        pread(digests_, block.data(), bytes_of(block).size(), first * int64_t{sizeof(CachedRow)}) /
        int64_t{sizeof(CachedRow)};
    for (int64_t i = 0; i < count; ++i) {
      const auto same = std::ranges::equal_range(order, block[i].digest, {}, digest_of);
      if (same.empty() || rows[same.front()] >= 0 || !try_read(first + i, features) ||
          content_hash(bytes_of(features)) != block[i].checksum)
        continue;
      for (const int64_t index : same) rows[index] = first + i;
    }
    if (count < std::ssize(block)) return rows;
  }
}

int64_t FeatureCache::add(uint64_t digest, std::span<const float> features) {
  const FolderLock lock(root_, FolderLock::Busy::wait);
  const std::array entry{CachedRow{digest, content_hash(bytes_of(features))}};
  const int64_t row = lseek(digests_, 0, SEEK_END) / int64_t{sizeof(CachedRow)};
  if (!write_at(features_, bytes_of(features), row * width_ * kElementBytes) ||
      !write_at(digests_, bytes_of(entry), row * int64_t{sizeof(CachedRow)}))
    throw cache_failure(folder_, "written");
  return row;
}

bool FeatureCache::try_read(int64_t row, std::span<float> features) const {
  const int64_t bytes = std::ssize(features) * kElementBytes;
  return pread(features_, features.data(), bytes, row * width_ * kElementBytes) == bytes;
}

void FeatureCache::read(int64_t row, std::span<float> features) const {
  if (!try_read(row, features)) throw cache_failure(folder_, "read");
}

void FeatureCache::trim(int64_t bytes) const {
  const FolderLock lock(root_, FolderLock::Busy::wait);
  std::error_code ignored;  // What cannot be measured or removed is no reason to fail a run.
  std::vector<fs::path> folders = files_in(root_);
  std::erase_if(folders, [](const fs::path& folder) { return !path_exists(folder / "features"); });
  std::ranges::sort(folders, std::greater(), [&](const fs::path& folder) {
    return fs::last_write_time(folder / "features", ignored);
  });
  for (const fs::path& folder : folders) {
    const auto size = static_cast<int64_t>(fs::file_size(folder / "features", ignored) +
                                           fs::file_size(folder / "digests", ignored));
    if (size > bytes) fs::remove_all(folder, ignored);
    if (size <= bytes) bytes -= size;
  }
}

}  // namespace gradus
