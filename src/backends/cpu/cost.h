#pragma once

#include "backends/cpu/kernel.h"
#include "runtime/profile.h"

namespace gradus::cpu {

/// Adds one call of a kernel to a profile.
void record(Profile& profile, const Program& program, const Step& step, const Kernel& kernel, double seconds);

}  // namespace gradus::cpu
