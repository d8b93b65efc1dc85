#pragma once

#include "backends/cpu/kernels/prefetcher.h"

// Winograd's inner product (1968) takes two terms with one multiplication and two additions:
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1.
// The last two products each belong to one factor, and are summed once, when it is packed. Of every three
// terms here, two are such a pair and one is plain. That is two FMAs and two additions, which a CPU with
// adders of its own does in the time of the two FMAs.
//
// The sums a + b round well only if a and b are of one size. So each row of a and each column of b is first
// scaled by a power of two to a norm of about 1, as Brent (1970) showed. The error is then a few roundings of
// the product of the two norms, and no result depends on another row or column.
namespace gradus::cpu {

/// Whether pairing is faster on this CPU, for a product of these sizes.
bool suits_pairing(int64_t rows, int64_t columns, int64_t depth);

/// Some lines, which are rows of a or columns of b. Term k of line i is start[lines[i] + depths[k]].
struct PairedFactor {
  /// Packing rounds the lines up to a multiple of this, at most.
  static constexpr int64_t kLineUnit = 32;
  /// The floats that a packed line takes.
  static constexpr int64_t floats_a_line(int64_t depth) { return (depth + 2) / 3 * 3 + 2; }

  const float* start;
  Offsets lines, depths;
  int64_t count, depth;
};

void pack_paired(const PairedFactor& factor, float* to);

/// c = a b, or c += a b, on one thread, for packed factors that fit its caches.
struct PairedProduct {
  int64_t rows, columns, depth;
  const float *a, *b;

  /// c(i, j) is c[c_rows[i] + j].
  float* c;
  Offsets c_rows;

  bool accumulate = false;
  std::span<Prefetcher> prefetchers;  ///< Called once for each tile, which has about 8 rows and 32 columns.
};

void multiply(const PairedProduct& product);

}  // namespace gradus::cpu
