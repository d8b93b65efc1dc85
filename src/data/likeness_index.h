#pragma once

#include <vector>

#include "data/likeness.h"

namespace gradus {

/// Finds the pictures that match another one without comparing it with all of them.
class LikenessIndex {
 public:
  explicit LikenessIndex(std::vector<Likeness> pictures);

  /// The positions of the pictures that are worth comparing with this one.
  std::vector<int32_t> candidates(const Likeness& picture) const;
  const Likeness& operator[](int32_t position) const { return pictures_[position]; }

 private:
  struct Entry {
    uint32_t hash;
    float brightness;
    int32_t position;
  };

  std::vector<Likeness> pictures_;
  std::array<std::vector<Entry>, Likeness::kHashes>
      tables_;  // Each sorted by one hash, and then by brightness.
};

}  // namespace gradus
