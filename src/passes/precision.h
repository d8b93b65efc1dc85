#pragma once

#include "passes/program.h"

namespace gradus {

/// Rounds both inputs of each matmul and convolution to bf16, forward and backward. Their sums, and so the
/// weights, statistics and all else, stay in fp32.
Program multiply_in_bf16(const Program& program);
Program multiply_in_fp16(const Program& program);

/// Rounds each activation, and each gradient of one, that several ops read, to the type that the program
/// multiplies in. A compiler can then store it in half the bytes. A value with one reader is fused into that
/// reader and never stored. Weights, statistics, sums and the loss stay in fp32.
Program round_activations(const Program& program);

}  // namespace gradus
