#pragma once

#include <set>

#include "graph/graph_data.h"

namespace gradus {

/// For each node, whether it is a result or one is computed from it. It looks behind no node of the op
/// `last`.
template <class Nodes>
std::vector<bool> needed_by(const std::vector<int>& results, const Nodes& nodes,
                            const OpDef* last = nullptr) {
  std::vector<bool> needed(nodes.size());
  for (const int id : results) needed[id] = true;
  for (size_t id = nodes.size(); id-- > 0;) {
    if (!needed[id] || nodes[id].op == last) continue;
    for (const int input : nodes[id].inputs) needed[input] = true;
  }
  return needed;
}

/// The ids of those nodes, for values of one graph.
std::set<int> needed_for(const Values& results, const OpDef* last = nullptr);

}  // namespace gradus
