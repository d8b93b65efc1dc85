#pragma once

#include <functional>

#include "graph/array.h"
#include "passes/program.h"

namespace gradus {

/// Runs each node's reference kernel, and returns the values of program.results().
/// `leaf` gives the value of a placeholder or a variable, by its position in the Graph.
std::vector<Array> interpret(const Program& program, const std::function<Array(int)>& leaf);

}  // namespace gradus
