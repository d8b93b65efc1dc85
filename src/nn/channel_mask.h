#pragma once

#include "gradus/nn.h"

// A soft choice among the widths of a layer (Wan et al., 2020).
namespace gradus {

/// [count] of Gumbel's distribution. They depend on the scope's path and on the i32 [1, 2] key alone.
Value gumbel_noise(const Scope& scope, Value key, int64_t count);

/// [channels], from a share for each width: channel j gets the sum of the shares of the widths above j.
Value channel_mask(Value shares, const std::vector<int64_t>& widths, int64_t channels);

}  // namespace gradus
