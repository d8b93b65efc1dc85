#pragma once

#include "backends/cpu/kernel.h"
#include "backends/cpu/winograd/transforms.h"

// Winograd convolutions of many channels and few tiles. The filters' spectrum is never stored whole: the
// tiles are transformed first, and then the filters a part at a time, in cache.
namespace gradus::cpu {

/// Whether the filters' spectrum would be larger than all the tiles', and than the cache.
bool is_wide(const Tiled& from, const Tiled& to);

Kernel wide_winograd(const Transforms& transforms, const Tiled& from, const Tiled& to, bool backward,
                     int threads);
Kernel wide_winograd_weight_gradient(const Transforms& transforms, const Tiled& from, const Tiled& to,
                                     int threads);

}  // namespace gradus::cpu
