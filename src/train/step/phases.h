#pragma once

#include "train/search/search.h"
#include "train/setup/phase.h"

namespace gradus {

/// The phases that the settings ask for. `image` is the [H, W, C] that the training transforms give.
std::vector<Phase> plan_phases(const RunConfig& config, const Dataset& data, const Shape& image,
                               const Graph& graph, const std::optional<Search>& search);

}  // namespace gradus
