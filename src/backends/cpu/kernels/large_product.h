#pragma once

#include "backends/cpu/kernels/paired_product.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/rows.h"
#include "graph/node.h"

namespace gradus::cpu {

/// How a large product multiplies: in fp32, plainly or as paired_product.h says, or with its factors rounded
/// to bf16.
enum class Arithmetic : uint8_t { plain, paired, bf16 };
/// What a node asks for, or else the fastest in fp32 for a product of these sizes.
Arithmetic arithmetic_for(const KernelHints& hints, int64_t rows, int64_t columns, int64_t depth);
/// For the profile.
const char* name_of(Arithmetic arithmetic);

/// c = a b, or c += a b, on one thread, for matrices of any size and layout. It copies them into cache a
/// chunk at a time, and fetches the next chunks from memory while it multiplies.
struct LargeProduct {
  static int64_t scratch_floats(Arithmetic arithmetic);

  int64_t rows, columns, depth;

  const float* a;
  Offsets a_rows, a_depths;

  const float* b;
  int64_t b_depth, b_column;  ///< One of the two is 1.

  float* c;
  Offsets c_rows;

  Arithmetic arithmetic;
  bool accumulate = false;
  Epilogue epilogue;  ///< Applied to each chunk of c as it is finished. It needs evenly spaced rows.
};

void multiply(const LargeProduct& product, float* scratch);

}  // namespace gradus::cpu
