#pragma once

#include "ops/primitives.h"

namespace gradus {

/// The sizes of a matmul: `batches` products of [rows, depth] by [depth, columns], before any transposition.
/// It has three forms, which its shapes tell apart:
///   [B..., M, K] by [B..., K, N] gives [B..., M, N], a product for each index of the leading axes;
///   [B..., M, K] by [K, N] gives [B..., M, N], one product whose rows run through the leading axes;
///   the transpose of [B..., K, M] by [B..., K, N] gives [M, N], one product whose depth runs through them.
struct Matmul : MatmulSpec {
  Matmul(MatmulSpec spec, const Shape& a, const Shape& b, const Shape& result);

  // The strides within one product.
  int64_t a_row() const { return transpose_a ? 1 : depth; }
  int64_t a_depth() const { return transpose_a ? rows : 1; }
  int64_t b_depth() const { return transpose_b ? 1 : columns; }
  int64_t b_column() const { return transpose_b ? depth : 1; }

  int64_t batches, columns, rows, depth;
};

}  // namespace gradus
