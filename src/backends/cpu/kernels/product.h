#pragma once

#include <cstdint>

namespace gradus::cpu {

/// c = a b, or c += a b, on one thread, for matrices that fit its caches.
struct Product {
  int64_t rows, columns, depth;

  /// a(i, k) is a[i * a_row + k * a_depth].
  const float* a;
  int64_t a_row, a_depth;

  /// b lies in panels of panel_width() columns: b(k, j) is b[j / width * b_panel + k * b_depth + j % width].
  /// A plain row-major matrix has a b_panel of that width.
  const float* b;
  int64_t b_panel, b_depth;

  float* c;
  int64_t c_row;
  bool accumulate = false;
};

/// Products are fastest when their rows are a multiple of this.
inline constexpr int64_t kProductRows = 6;

int64_t panel_width();
void multiply(const Product& product);

/// The layout of a right-hand matrix whose panels each lie in one piece.
struct Panels {
  Panels(int64_t rows, int64_t columns);
  int64_t offset(int64_t k, int64_t j) const { return j / width * panel + k * width + j % width; }

  /// Lays columns `first` to `last` of a matrix into panels. m(k, j) is m[k * m_depth + j * m_column],
  /// one of the two strides is 1, and `first` is a multiple of the width.
  void pack(const float* m, int64_t m_depth, int64_t m_column, int64_t first, int64_t last,
            float* panels) const;

  int64_t depth;
  int64_t width;  ///< A Product's b_depth.
  int64_t panel;  ///< Its b_panel.
  int64_t size;
};

}  // namespace gradus::cpu
