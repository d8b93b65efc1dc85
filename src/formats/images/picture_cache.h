#pragma once

#include <map>
#include <mutex>
#include <string>

#include "formats/images/decoders.h"

namespace gradus {

/// Whole decoded pictures, each at the scale that it was wanted at. The first to come stay: an epoch visits
/// every picture once, so making way for a new one would gain nothing. Several threads may use it at once.
class PictureCache {
 public:
  struct Key {
    auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr)

    std::string place;
    int64_t file_bytes = 0;
    int64_t shrink = 1;
  };
  struct Entry {
    PictureHeader header;
    Picture picture;
  };

  /// How much more it may take. At first that is nothing.
  void allow(int64_t bytes);
  /// The entry, which lasts as long as the cache, or null.
  const Entry* find(const Key& key) const;
  /// Whether so many pixels of this file have room, and are worth it.
  bool wants(const Key& key, int64_t pixels) const;
  /// Keeps a copy, if it is wanted.
  void offer(const Key& key, const PictureHeader& header, const Picture& picture);

 private:
  mutable std::recursive_mutex mutex_;
  int64_t room_ = 0;
  std::map<Key, Entry> entries_;
};

}  // namespace gradus
