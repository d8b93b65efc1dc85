#include "train/step/freezing.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"

namespace gradus {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

}  // namespace

Freezing::Freezing(const RunConfig& config)
    : patterns_(config.model.freeze),
      place_(config.place("model.freeze")),
      all_statistics_(config.model.freeze_statistics) {}

bool Freezing::is_frozen(const std::string& name) const {
  return std::ranges::any_of(patterns_, [&](const std::string& pattern) { return matches(pattern, name); });
}

bool Freezing::keeps_statistics(const std::string& layer) const {
  return all_statistics_ || (is_frozen(layer + ".weight") && is_frozen(layer + ".bias"));
}

std::vector<Variable> Freezing::trained(const std::vector<Variable>& parameters) const {
  std::vector<std::string> names;
  std::vector<Variable> trained;
  for (const Variable parameter : parameters) {
    names.push_back(parameter.name());
    if (!is_frozen(parameter.name())) trained.push_back(parameter);
  }
  for (const std::string& pattern : patterns_) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return matches(pattern, name); })) continue;
    throw error(place_, "\"{}\" matches no parameter", pattern)
        .fix(fmt::format("{}* stands for any text, and the names are such as {}",
                         did_you_mean(pattern, names), some_of(names)));
  }
  if (trained.empty())
    throw error(place_, "leaves nothing to train").fix("leave out the classifier, at least");
  return trained;
}

}  // namespace gradus
