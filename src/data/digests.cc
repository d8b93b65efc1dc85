#include "data/digests.h"

#include <algorithm>

#include <fmt/ranges.h>
#include "base/digest.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/thread_pool.h"

namespace gradus {
namespace {

/// Less than this is read again in a moment, and is not worth a file in the cache.
constexpr int64_t kFewestCachedBytes = 16 << 20;
/// What opening a file costs, in bytes read.
constexpr int64_t kBytesPerFile = 8 << 10;

struct CacheEntry {
  uint64_t stamp = 0;
  uint64_t digest = 0;
};

/// Sorted by stamp. A cache that is missing or cannot be written only costs time.
std::vector<CacheEntry> read_cache(const fs::path& file) {
  try {
    std::vector<CacheEntry> entries = from_bytes<CacheEntry>(read_file(file));
    std::ranges::sort(entries, {}, &CacheEntry::stamp);
    return entries;
  } catch (const Error&) {
    return {};
  }
}

void write_cache(const fs::path& file, const std::vector<CacheEntry>& entries) {
  try {
    make_writable_folder(file.parent_path());
    write_file(file, bytes_of(entries));
  } catch (const std::exception&) {
    print_warning(fmt::format("{} cannot be written, so each start reads all the pictures",
                              file.parent_path().string()),
                  "set XDG_CACHE_HOME to a folder that can");
  }
}

void read_files(Split& split, const fs::path& cache_file, int threads) {
  constexpr int64_t kFilesPerRound = 2000;
  const std::vector<CacheEntry> cached = read_cache(cache_file);
  std::vector<CacheEntry> entries(split.size());
  std::atomic<int64_t> bytes_read = 0;
  const auto read = [&](int64_t index) {
    const FileStamp stamp = split.stamp(index);
    const auto known = std::ranges::lower_bound(cached, stamp.key, {}, &CacheEntry::stamp);
    const bool is_known = known != cached.end() && known->stamp == stamp.key;
    split.digests[index] = is_known ? known->digest : split.digest(index);
    if (!is_known) bytes_read += kBytesPerFile + split.identify(index).bytes;
    if (stamp.key != 0 && !stamp.is_recent && split.digests[index] != 0)
      entries[index] = {stamp.key, split.digests[index]};
  };
  ThreadPool pool(threads);
  for (int64_t first = 0; first < split.size(); first += kFilesPerRound) {
    if (stop_requested()) throw Stopped();
    if (first > 0)
      show_status(fmt::format("reading file {} of {}", with_commas(first), with_commas(split.size())));
    pool.for_each(std::min(kFilesPerRound, split.size() - first), [&](int64_t i, int) { read(first + i); });
  }
  if (split.size() > kFilesPerRound) show_status("");
  std::erase_if(entries, [](const CacheEntry& entry) { return entry.stamp == 0; });
  if (bytes_read >= kFewestCachedBytes) write_cache(cache_file, entries);
}

}  // namespace

void read_digests(const Dataset& data, Split& split, int threads) {
  if (std::ssize(split.digests) == split.size()) return;
  split.digests.resize(split.size());
  if (!split.stamp) {
    for (int64_t i = 0; i < split.size(); ++i) split.digests[i] = split.digest(i);
    return;
  }
  // Two splits may be slices of one folder.
  const auto splits = data.splits();
  const std::string name = fmt::format("{} {}", std::ranges::find(splits, &split) - splits.begin(),
                                       fs::absolute(split.origin).lexically_normal().string());
  read_files(split, cache_home() / "gradus" / "digests" / sha256(name).substr(0, 32), threads);
}

std::string sample_of_digests(const Split& split) {
  std::vector<uint64_t> digests = split.digests;
  std::erase(digests, 0);
  std::vector<uint64_t> lowest(std::min<size_t>(digests.size(), 8));
  std::ranges::partial_sort_copy(digests, lowest);
  return fmt::format("{:016x}", fmt::join(lowest, " "));
}

bool holds_some_of(const Split& split, const std::string& sample) {
  return std::ranges::any_of(split.digests, [&](uint64_t digest) {
    return sample.find(fmt::format("{:016x}", digest)) != std::string::npos;
  });
}

std::string content_digest(const Dataset& data) {
  ContentHash hash;
  for (const Split* split : data.splits()) hash.add(bytes_of(split->digests));
  return fmt::format("{:016x}", hash.value());
}

}  // namespace gradus
