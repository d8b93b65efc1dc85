#include "train/step/name_patterns.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace gradus {

bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
           fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
  });
}

void expect_matches(const std::vector<std::string>& patterns, const std::vector<Variable>& parameters,
                    const std::string& place) {
  std::vector<std::string> names;
  for (const Variable parameter : parameters) names.push_back(parameter.name());
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return matches_any({pattern}, name); }))
      continue;
    throw error(place, "\"{}\" matches no parameter", pattern)
        .fix(fmt::format("{}* stands for any text, and the names are such as {}",
                         did_you_mean(pattern, names), some_of(names)));
  }
}

}  // namespace gradus
