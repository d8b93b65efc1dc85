#pragma once

#include <string>

#include "passes/program.h"

namespace gradus::xla {

/// A program as StableHLO. Its function takes the feeds that it reads and then the variables, and returns the
/// outputs and then the stored values. A variable that it both reads and stores is donated.
///
/// For several devices it is the same function, in which they share the rows of the feeds. XLA carries that
/// through the ops, and puts an all-reduce wherever a sum spans devices.
struct Module {
  explicit Module(const Program& program, int devices = 1);

  std::string text;
  std::vector<int> feeds;      ///< Their positions among the program's.
  std::vector<int> variables;  ///< Their positions in the Graph.
};

/// Whether each device is given only its rows of such a feed. If not, each takes them from the whole.
inline bool divides_among(const Shape& feed, int devices) { return !feed.empty() && feed[0] % devices == 0; }

}  // namespace gradus::xla
