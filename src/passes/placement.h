#pragma once

#include "passes/program.h"

namespace gradus {

/// Which device each node and each variable belongs to.
struct Sites {
  std::function<int(const Node& node)> of_node;
  std::function<int(int variable)> of_variable;
};

/// What one device computes of a program without waiting for another. A value that leaves it has a negative
/// number, by which later sections read it: as a placeholder on another device, and as a variable on this
/// one.
struct Section {
  int device = 0;
  Program program;
  std::vector<int> outputs;  ///< The number of each.
};

/// The number of the node's value, where those of one program count down from `first`.
inline int passing_number(int first, int node) { return first - node; }

/// In the order in which they run. A device's stores are in its last section, so all others read the
/// variables as they were.
std::vector<Section> cut_by_device(const Program& program, const Sites& sites, int first);

}  // namespace gradus
