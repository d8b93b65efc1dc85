#pragma once

#include "train/report/html.h"
#include "train/search/alpha_file.h"

namespace gradus {

/// A section of the report, with a picture for each mask of how its width settled.
Html width_charts(const SearchSpace& space, const AlphaHistory& history, const SearchSpace::Choice& choice);

}  // namespace gradus
