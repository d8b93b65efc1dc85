#pragma once

#include <numeric>

#include "models/layers.h"

namespace gradus {

/// Where a residual block stands in its network.
struct BlockPlace {
  int stage, index;
  int64_t stride;  ///< 2 where it opens a stage after the first.
  double depth;    ///< From 0 in the first block to 1 in the last: its share of the drop-path rate.

  Layers within(const Layers& network) const { return network["layer" + std::to_string(stage + 1)][index]; }
};

/// From the number of blocks in each stage.
inline std::vector<BlockPlace> block_places(const std::vector<int>& depths) {
  const double last = std::accumulate(depths.begin(), depths.end(), -1);
  std::vector<BlockPlace> places;
  for (int stage = 0; stage < std::ssize(depths); ++stage) {
    for (int i = 0; i < depths[stage]; ++i)
      places.push_back({stage, i, stage > 0 && i == 0 ? 2 : 1, static_cast<double>(places.size()) / last});
  }
  return places;
}

/// The blocks after a stem. Each stage after the first halves the size and doubles the width.
template <class Block>
Value stages(Layers& s, Value x, Block block, const std::vector<int>& depths) {
  const int64_t width = s.width(x);
  s.end_block({&x});
  for (const BlockPlace& place : block_places(depths)) {
    x = block(place.within(s), x, width << place.stage, place);
    s.end_block({&x});
  }
  return x;
}

}  // namespace gradus
