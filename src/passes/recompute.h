#pragma once

#include "passes/program.h"

namespace gradus {

/// Computes element-wise values and layer norms again where they are needed late, if all that they come from
/// is kept until then anyway. An activation after batch norm is such a value: the backward pass needs both it
/// and the norm's input, and after this pass only the input is kept. Simplifying the result would undo it. A
/// first layer's result above `max_kept` bytes is not kept either, but made from the feeds for each pass over
/// it. Nor is a cheap expansion.
Program recompute(const Program& program, int64_t max_kept);

}  // namespace gradus
