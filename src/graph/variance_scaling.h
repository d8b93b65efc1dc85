#pragma once

#include "gradus/graph.h"

namespace gradus::init {

enum class Fan : uint8_t { in, out, mean };

/// Both have the variance gain / fan. The normal is cut at two deviations.
Initializer truncated_normal(double gain, Fan kind);
Initializer scaled_uniform(double gain, Fan kind);

}  // namespace gradus::init
