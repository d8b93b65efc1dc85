#pragma once

#include <set>

#include "graph/graph_data.h"

namespace gradus {

/// The ids of the results, and of all that they are computed from. It looks behind no node of the op `last`.
std::set<int> needed_for(const Values& results, const OpDef* last = nullptr);

}  // namespace gradus
