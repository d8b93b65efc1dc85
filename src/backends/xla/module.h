#pragma once

#include <string>

#include "passes/program.h"

namespace gradus::xla {

/// A program as StableHLO. Its function takes the feeds that it reads and then the variables, and returns the
/// outputs and then the stored values. A variable that it both reads and stores is donated.
struct Module {
  explicit Module(const Program& program);

  std::string text;
  std::vector<int> feeds;      ///< Their positions among the program's.
  std::vector<int> variables;  ///< Their positions in the Graph.
};

}  // namespace gradus::xla
