#pragma once

#include <vector>

#include "passes/fusion.h"

namespace gradus::cpu {

/// The most columns that a loop takes at a time.
inline constexpr int64_t kWidestTile = 4096;

/// A loop's shape as planes of rows and columns, such that within a plane each of its tensors is whole,
/// or one row repeated, or one number. [N, H, W, C] with a [N, 1, 1, C] tensor is N planes of H * W rows.
struct Geometry {
  struct Access {
    /// The floats of memory that so many elements take.
    int64_t floats(int64_t elements) const { return is_bf16 ? elements / 2 : elements; }

    Shape plane_strides;
    int64_t row_stride = 0;  ///< 0 where rows repeat.
    bool has_columns = false;
    int64_t size = 0;
    bool is_bf16 = false;
    const OpDef* reduction = nullptr;  ///< The op, for an output that the loop reduces into.
  };

  Geometry(const Program& program, const Step& loop);

  Shape planes;
  int64_t rows = 1;
  int64_t columns = 1;
  std::vector<Access> accesses;  ///< One for each input, and then for each output.
};

}  // namespace gradus::cpu
