#include "formats/images/picture_cache.h"

namespace gradus {
namespace {

/// Decoding takes about as long as the file is large, so a picture far larger than its file saves little.
constexpr int64_t kMaxGrowth = 4;
constexpr int64_t kBytesAPixel = sizeof(Pixel);

/// With the map's node, and the rest of the last page.
int64_t bytes_to_keep(const PictureCache::Key& key, int64_t pixels) {
  return pixels * kBytesAPixel + pixels / 16 + std::ssize(key.place) + 320;
}

}  // namespace

void PictureCache::allow(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  room_ = bytes;
}

const PictureCache::Entry* PictureCache::find(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

bool PictureCache::wants(const Key& key, int64_t pixels) const {
  const std::scoped_lock lock(mutex_);
  return pixels * kBytesAPixel <= kMaxGrowth * key.file_bytes && bytes_to_keep(key, pixels) <= room_;
}

void PictureCache::offer(const Key& key, const PictureHeader& header, const Picture& picture) {
  const std::scoped_lock lock(mutex_);
  const int64_t pixels = std::ssize(picture.pixels());
  if (!wants(key, pixels) || entries_.contains(key)) return;
  room_ -= bytes_to_keep(key, pixels);
  Entry entry{header};
  entry.picture.copy_from(picture, picture.whole());
  entries_.emplace(key, std::move(entry));
}

}  // namespace gradus
