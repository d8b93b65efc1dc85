#pragma once

#include <string>

#include "passes/program.h"

namespace gradus::xla {

/// What a module is written for.
struct Target {
  int devices = 1;
  bool has_fused_attention = false;
};

/// A program as StableHLO. Its function takes the feeds that it reads and then the variables, and returns the
/// outputs and then the stored values. A variable that it both reads and stores is donated.
///
/// For several devices it is the same function, in which they share the rows of the feeds. XLA carries that
/// through the ops, and puts an all-reduce wherever a sum spans devices.
struct Module {
  explicit Module(const Program& program, Target target = {});

  std::string text;
  std::vector<int> feeds;      ///< Their positions among the program's.
  std::vector<int> variables;  ///< Their positions in the Graph.
  bool fuses_attention = false;
};

/// Whether each device is given only its rows of such a feed. If not, each takes them from the whole.
inline bool divides_among(const Shape& feed, int devices) { return !feed.empty() && feed[0] % devices == 0; }

}  // namespace gradus::xla
