#pragma once

#include "backends/cpu/backend.h"
#include "settings/run_config.h"
#include "train/search/cost_table.h"

// The milliseconds that one image takes in evaluation, on the settings' device and threads. Each timing is
// the least of many runs, since a busy machine only ever adds time.
namespace gradus {

/// Times each part at each pair of its widths. A part is faster alone than among the others, with which it
/// shares the cache, so the table is then fitted to the narrowest and the widest whole network.
CostTable measure_latencies(const SearchSpace& space, const RunConfig& config, const Shape& image,
                            const BackendResources& resources);

double measure_latency(const Architecture& widths, const RunConfig& config, const Shape& image,
                       const BackendResources& resources);

}  // namespace gradus
