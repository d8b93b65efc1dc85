#pragma once

#include "models/census.h"
#include "models/search_space.h"

namespace gradus {

/// What the networks of a space cost, in a Budget's units: the sum of their parts, and a fixed rest.
struct CostTable {
  /// By the census of each part at each pair of its widths. `quantity` picks the FLOPs or the parameters.
  static CostTable counted(const SearchSpace& space, const ModelOptions& options, const Census& widest,
                           int64_t Census::* quantity);

  double of(const SearchSpace& space, const SearchSpace::Choice& choice) const;
  /// The mean, where each mask draws its width by itself with these shares.
  Value expected(const SearchSpace& space, const Values& shares) const;

  std::vector<std::map<SearchSpace::Ends, double>> parts;
  double rest = 0;
};

/// The [H, W, C] that goes into a part with these ends.
Shape input_of(const SearchSpace::Part& part, const SearchSpace::Ends& ends);

}  // namespace gradus
