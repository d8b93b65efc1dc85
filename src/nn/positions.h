#pragma once

#include "gradus/ops.h"

namespace gradus {

/// Resamples position embeddings [1, prefix + grid, D] to another grid, as torch's bicubic `interpolate`
/// does. The prefix, such as a class token's row, stays as it is.
Value resample_positions(Value positions, Size2d from, Size2d to, bool antialias = true);

}  // namespace gradus
