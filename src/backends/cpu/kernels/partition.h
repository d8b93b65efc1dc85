#pragma once

#include <algorithm>

#include "backends/cpu/kernels/product.h"
#include "base/shape.h"

namespace gradus::cpu {

/// The numbers from 0 to `total`, split into chunks of `size`; the last may be shorter.
struct Partition {
  /// About `chunks` chunks, each a multiple of `unit`.
  static Partition into(int64_t total, int64_t chunks, int64_t unit = 1) {
    return {total, std::min(total, round_up(ceil_div(total, chunks), unit))};
  }
  /// Even chunks of about `most` at most. Where there are a few, their number is a multiple of the threads.
  static Partition up_to(int64_t total, int64_t most, int64_t unit = 1, int64_t threads = 1) {
    const int64_t chunks = ceil_div(total, most);
    return into(total, chunks > threads ? round_up(chunks, threads) : chunks, unit);
  }

  int64_t count() const { return ceil_div(total, size); }
  int64_t begin(int64_t chunk) const { return chunk * size; }
  int64_t end(int64_t chunk) const { return std::min(total, begin(chunk + 1)); }
  int64_t length(int64_t chunk) const { return end(chunk) - begin(chunk); }

  int64_t total;
  int64_t size;
};

/// The output channels of a convolution, split only where `jobs` of other work would leave threads idle.
inline Partition channels_to_fill(int64_t channels, int64_t jobs, int64_t threads) {
  return Partition::into(channels, ceil_div(threads, jobs), panel_width());
}

/// The result of a product, split down and across into a block for each thread. A thread reads a whole side
/// of each factor, so the blocks are as square as can be.
inline std::pair<Partition, Partition> blocks_for_threads(int64_t rows, int64_t columns, int64_t threads) {
  int64_t across = 1;
  const auto edge = [&](int64_t count) {
    return rows * count / threads + std::max(columns / count, 2 * panel_width());
  };
  for (int64_t count = 2; count <= threads; ++count) {
    if (threads % count == 0 && edge(count) <= edge(across)) across = count;
  }
  return {Partition::into(rows, threads / across, kProductRows),
          Partition::into(columns, across, panel_width())};
}

/// How a weight gradient is split: by output channels, and by shares of the pixels, each of which has a sum
/// of its own. Small sums are cheap to repeat, so large ones are split by channels first.
struct SumPartition {
  SumPartition(int64_t rows, int64_t outputs, int64_t blocks, int64_t threads)
      : channels(channels_to_fill(
            outputs, std::min(blocks, ceil_div(threads, ceil_div(rows * outputs, 1 << 19))), threads)),
        shares(Partition::into(blocks, ceil_div(threads, channels.count()))) {}
  int64_t jobs() const { return channels.count() * shares.count(); }

  Partition channels;
  Partition shares;  ///< Of the blocks.
};

}  // namespace gradus::cpu
