#include "train/step/freezing.h"

#include "train/step/name_patterns.h"

namespace gradus {

Freezing::Freezing(const RunConfig& config)
    : patterns_(config.model.freeze),
      place_(config.place("model.freeze")),
      all_statistics_(config.model.freeze_statistics) {}

bool Freezing::is_frozen(const std::string& name) const { return matches_any(patterns_, name); }

bool Freezing::keeps_statistics(const std::string& layer) const {
  return all_statistics_ || (is_frozen(layer + ".weight") && is_frozen(layer + ".bias"));
}

std::vector<Variable> Freezing::trained(const std::vector<Variable>& parameters) const {
  expect_matches(patterns_, parameters, place_);
  std::vector<Variable> trained;
  for (const Variable parameter : parameters) {
    if (!is_frozen(parameter.name())) trained.push_back(parameter);
  }
  if (trained.empty())
    throw error(place_, "leaves nothing to train").fix("leave out the classifier, at least");
  return trained;
}

}  // namespace gradus
