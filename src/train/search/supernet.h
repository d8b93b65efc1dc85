#pragma once

#include "train/search/search.h"
#include "train/setup/phase.h"

namespace gradus {

/// Turns the phase of a plain training into the two phases of a search. The first trains the weights of the
/// widest network under soft masks. After the warm-up, the second trains the alphas of those masks, on other
/// examples.
std::vector<Phase> search_phases(const Search& search, const RunConfig& config, const Graph& graph,
                                 Phase weights, const Split& held_out);

/// The temperature of the masks' softmax. It falls between an epoch's two passes.
double temperature_at(const SearchConfig& config, int64_t epoch, bool trains_weights);

}  // namespace gradus
