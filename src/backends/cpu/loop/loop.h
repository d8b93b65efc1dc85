#pragma once

#include "backends/cpu/kernel.h"

namespace gradus::cpu {

/// The kernel for a fused loop. Its sums are taken in an order that the number of threads does not change.
Kernel loop_kernel(const KernelRequest& request);

}  // namespace gradus::cpu
