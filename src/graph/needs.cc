#include "graph/needs.h"

namespace gradus {

std::set<int> needed_for(const Values& results, const OpDef* last) {
  std::set<int> needed;
  for (Values open = results; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    const Node& node = GraphData::node(value);
    if (!needed.insert(GraphData::id(value)).second || node.op == last) continue;
    for (const int input : node.inputs) open.push_back(GraphData::of(value).value(input));
  }
  return needed;
}

}  // namespace gradus
