#pragma once

#include "nn/algebra.h"

namespace gradus {

/// The initializers of Trabelsi et al. (2018) and of Gaudet and Maida (2018): "he", "glorot", and for up to
/// two components "he_ind" and "glorot_ind". They fill [kernel..., inputs, outputs x N], or for a depthwise
/// layer [kernel..., channels, N].
Initializer algebra_initializer(const Algebra& algebra, std::string_view name, bool is_depthwise);

}  // namespace gradus
