#pragma once

#include "passes/program.h"

namespace gradus {

/// The same results with less work: equal nodes are merged, small constant ones are computed, those that
/// change nothing go, and arithmetic on a broadcast is done before it, on fewer elements.
Program simplify(const Program& program);

}  // namespace gradus
