#pragma once

#include "gradus/graph.h"

// A pattern is a shell's. It stands for the parameters whose names it matches, and for all those of the
// layers whose names it matches.
namespace gradus {

bool matches_any(const std::vector<std::string>& patterns, const std::string& name);
/// Throws an Error that names the place if a pattern matches none of the parameters.
void expect_matches(const std::vector<std::string>& patterns, const std::vector<Variable>& parameters,
                    const std::string& place);

}  // namespace gradus
