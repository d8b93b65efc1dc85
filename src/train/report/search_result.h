#pragma once

#include "train/run/experiment.h"
#include "train/search/alpha_file.h"
#include "train/storage/run_files.h"

namespace gradus {

Alphas current_alphas(Experiment& experiment);

/// The width of each mask's largest alpha, the first on a tie.
SearchSpace::Choice likeliest(const Alphas& alphas);

/// Moves masks off the choice until its cost meets the target, each time the one that gives up the least
/// alpha for the cost that it moves.
SearchSpace::Choice fitted_to_target(const Search& search, const Alphas& alphas, SearchSpace::Choice choice);

/// Prints the alphas and the cost, and writes the architecture and the report.
void finish_search(const RunFiles& files, Experiment& experiment, const Search& search);

}  // namespace gradus
