#pragma once

#include "passes/program.h"

namespace gradus {

/// Makes use of each batch norm that follows a convolution, in a simplified program. With stored statistics,
/// its scale goes into the weights. With either kind, the convolution's zeros need not be exact.
Program exploit_norms(const Program& program);

/// For each node, whether a batch norm takes its batch statistics.
std::vector<bool> measured_by_batch_norm(const Program& program);

}  // namespace gradus
