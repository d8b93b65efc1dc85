#include "formats/tensorboard/node_paths.h"

#include <fmt/format.h>

#include "graph/graph_data.h"
#include "graph/op_def.h"

namespace gradus {

std::vector<std::string> node_paths(const Graph& graph) {
  std::vector<std::string> paths;
  for (const Node& node : GraphData::of(graph).nodes)
    paths.push_back(fmt::format("{}_{}", node.op->name, paths.size()));
  return paths;
}

}  // namespace gradus
