#pragma once

#include "backends/cpu/kernels/paired_product.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/rows.h"

namespace gradus::cpu {

/// c = a b, or c += a b, on one thread, for matrices of any size and layout. It copies them into cache a
/// chunk at a time, and fetches the next chunks from memory while it multiplies.
struct LargeProduct {
  static int64_t scratch_floats(bool is_paired);

  int64_t rows, columns, depth;

  const float* a;
  Offsets a_rows, a_depths;

  const float* b;
  int64_t b_depth, b_column;  ///< One of the two is 1.

  float* c;
  Offsets c_rows;

  bool is_paired;  ///< See paired_product.h.
  bool accumulate = false;
  Epilogue epilogue;  ///< Applied to each chunk of c as it is finished. It needs evenly spaced rows.
};

void multiply(const LargeProduct& product, float* scratch);

}  // namespace gradus::cpu
