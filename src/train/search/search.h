#pragma once

#include "backends/cpu/backend.h"
#include "settings/budget.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"
#include "train/search/cost_table.h"

namespace gradus {

/// What a search chooses from, and what it aims at.
struct Search {
  /// A target counts as met from this part of it up to all of it.
  static constexpr double kMinOfTarget = 0.9;

  /// Nothing unless the settings ask for one. It takes the latencies that the run has saved, or else those of
  /// search.latency_table, or else measures them, on the leader. Refuses a target that no network meets.
  static std::optional<Search> of(const RunConfig& config, const Shape& image,
                                  const BackendResources& resources, const Ranks& ranks = {});

  double cost(const SearchSpace::Choice& choice) const { return costs.of(space, choice); }
  std::string in_words(double amount) const { return Budget{measure, amount}.to_text(); }
  /// From the narrowest network's cost to the widest's.
  double span() const;
  /// The weight of the cost that suits this span.
  double usual_weight() const;

  SearchSpace space;
  std::string network;  ///< In words: what a table of latencies depends on.
  std::string measure;
  CostTable costs;
  double weight = 0;
  std::optional<double> target;
};

}  // namespace gradus
