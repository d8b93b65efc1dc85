#pragma once

#include "backends/cpu/routine.h"

namespace gradus::cpu {

/// Takes a program through all the passes. If its arena would pass the limit, some tensors are computed
/// twice, and if that is not enough, the result is the smallest that was found.
Routine compile_routine(const Program& given, int threads, int64_t limit);

}  // namespace gradus::cpu
