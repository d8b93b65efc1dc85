#pragma once

#include "passes/program.h"

// What `precision: bf16` means on the CPU. No choice here depends on the size of the batch.
namespace gradus::cpu {

/// Lets the kernels of matmuls and of wide convolutions round their factors. What would be no faster stays in
/// fp32.
Program round_wide_factors(const Program& program);

/// Stores in bf16 what a batch norm or a GELU takes from a convolution or a dense layer, which is most of
/// what the backward pass reads. Only element-wise ops and reductions get the narrow tensor.
Program narrow_saved_activations(const Program& program);

inline Program in_bf16(const Program& program) {
  return narrow_saved_activations(round_wide_factors(program));
}

}  // namespace gradus::cpu
