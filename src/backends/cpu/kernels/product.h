#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/kernels/prefetcher.h"
#include "base/thread_pool.h"

// The matrix product that matmul and every convolution come down to.
namespace gradus::cpu {

/// c = a b, or c += a b, on one thread, for matrices that fit its caches.
struct Product {
  int64_t rows, columns, depth;

  /// a(i, k) is a[a_rows[i] + a_depths[k]]. Either both are lists, or neither.
  const float* a;
  Offsets a_rows, a_depths;

  /// b lies in panels of panel_width() columns: b(k, j) is b[j / width * b_panel + k * b_depth + j % width].
  /// A plain row-major matrix has a b_panel of that width.
  const float* b;
  int64_t b_panel, b_depth;

  /// c(i, j) is c[c_rows[i] + j].
  float* c;
  Offsets c_rows;

  bool accumulate = false;
  std::span<Prefetcher> prefetchers;  ///< Called once for each tile.

  /// Each element of a and of b is two terms from pack_bf16(). Then a has no lists.
  bool is_bf16 = false;
};

/// Rounds `count` floats to bf16, and lays from[i] and from[half + i] into to[i]. What is missing of the
/// second half is zero. The two pointers may be the same.
void pack_bf16(const float* from, int64_t count, int64_t half, float* to);

/// Products are fastest when their rows are a multiple of this.
inline constexpr int64_t kProductRows = 6;

inline constexpr int64_t kMaxPanelWidth = 64;
int64_t panel_width();
inline int64_t tiles_in(int64_t rows, int64_t columns) {
  return ceil_div(rows, kProductRows) * ceil_div(columns, panel_width());
}
void multiply(const Product& product);

/// The layout of a right-hand matrix whose panels each lie in one chunk.
struct Panels {
  Panels(int64_t rows, int64_t columns);
  int64_t offset(int64_t k, int64_t j) const { return j / width * panel + k * width + j % width; }

  /// Lays m(k, j) = m[k * m_depth + j * m_column] at to[offset(k, j)]. One of the two strides is 1.
  void pack(const float* m, int64_t m_depth, int64_t m_column, int64_t rows, int64_t columns,
            float* to) const;

  int64_t width;  ///< A Product's b_depth.
  int64_t panel;  ///< Its b_panel.
  int64_t size;
};

/// The sum, in order, of `count` terms of `size` floats. Each term starts on the cache line after the last.
void add_up(const float* terms, int64_t count, int64_t size, float* sum, ThreadPool& pool);

}  // namespace gradus::cpu
