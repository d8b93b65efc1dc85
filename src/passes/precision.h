#pragma once

#include "passes/program.h"

namespace gradus {

/// Rounds both inputs of each matmul and convolution to bf16, forward and backward. Their sums, and so the
/// weights, statistics and all else, stay in fp32.
Program multiply_in_bf16(const Program& program);
Program multiply_in_fp16(const Program& program);

}  // namespace gradus
