#include "graph/needs.h"

namespace gradus {

std::set<int> needed_for(const Values& results, const OpDef* last) {
  std::vector<int> ids;
  for (const Value result : results) ids.push_back(GraphData::id(result));
  const std::vector<bool> is_needed = needed_by(ids, GraphData::of(results.at(0)).nodes, last);
  std::set<int> needed;
  for (int id = 0; id < std::ssize(is_needed); ++id) {
    if (is_needed[id]) needed.insert(id);
  }
  return needed;
}

}  // namespace gradus
