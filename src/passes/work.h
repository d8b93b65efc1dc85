#pragma once

#include "passes/fusion.h"

namespace gradus {

/// The multiplications of a step's matmuls and attention, and of its convolutions by the direct method.
int64_t product_count(const Program& program, const Step& step);

/// The inputs and the outputs, each counted once.
int64_t bytes_moved(const Program& program, const Step& step);

}  // namespace gradus
