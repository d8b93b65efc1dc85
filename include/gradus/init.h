#pragma once

#include "gradus/graph.h"

/// Initializers. Those that scale by fan read a weight as [kernel..., inputs, outputs].
namespace gradus::init {

Initializer constant(double value);
Initializer zeros();
Initializer ones();
Initializer uniform(double low, double high);
Initializer normal(double stddev);

/// A normal cut at two deviations, with variance 1 / fan in: Flax's default.
Initializer lecun_normal();
/// A normal with variance 2 / fan out: timm's choice for convolutions.
Initializer fan_out_normal();
/// Uniform within 1 / sqrt(fan in): PyTorch's default.
Initializer fan_in_uniform();

}  // namespace gradus::init
