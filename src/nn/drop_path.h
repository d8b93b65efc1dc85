#pragma once

#include "gradus/nn.h"

namespace gradus {

/// In training, zeroes each example with the scalar probability `rate`, and scales up the others.
Value drop_path(const Scope& scope, Value x, Value rate);

}  // namespace gradus
