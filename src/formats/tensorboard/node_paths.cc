#include "formats/tensorboard/node_paths.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/text.h"
#include "formats/tensorboard/node_scopes.h"
#include "graph/op_def.h"

namespace gradus {
namespace {

/// Dots become slashes, with no empty step. TensorBoard gives ":" and "^" a meaning in a list of inputs.
std::string as_path(const std::string& name) {
  std::string path;
  for (const char letter : printable(name)) {
    if (letter != '.' && letter != '/') {
      path += letter == ':' || letter == '^' ? '_' : letter;
    } else if (!path.empty() && !path.ends_with('/')) {
      path += '/';
    }
  }
  return path.empty() || path.ends_with('/') ? path + "_" : path;
}

std::string evaluation_name(int number) {
  if (number == 0) return "";
  return number == 1 ? "evaluation" : fmt::format("evaluation_{}", number);
}

/// For each node, the part of the graph that it is drawn in: empty for the model itself.
std::vector<std::string> node_parts(const Wiring& graph) {
  std::vector<std::string> parts(graph.size());
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (graph.stages[id] != Stage::forward) {
      parts[id] = graph.stages[id] == Stage::gradients ? "gradients" : "optimizer";
    } else if (const int number = graph.evaluations[id]; number > 0) {
      parts[id] = evaluation_name(number);
    } else if (!graph.learned[id] && !graph.users[id].empty()) {
      parts[id] = parts[graph.users[id].front()];
    } else if (!graph.learned[id] && !graph.nodes[id].inputs.empty()) {  // Nothing uses it.
      int neighbour = id;
      while (neighbour > 0 && (!graph.learned[neighbour] || graph.nodes[neighbour].inputs.empty()))
        --neighbour;
      parts[id] = evaluation_name(graph.evaluations[neighbour]);
    }
  }
  return parts;
}

}  // namespace

std::vector<std::string> node_paths(const Graph& graph) {
  const Wiring wiring(graph);
  const std::vector<std::string> parts = node_parts(wiring);
  const std::vector<std::string> scopes = node_scopes(wiring);
  std::vector<std::string> paths;
  std::set<std::string> taken;
  std::map<std::string, int> repeats;
  for (int id = 0; id < wiring.size(); ++id) {
    const Node& node = wiring.nodes[id];
    const int place = node.op == &kConstant && !wiring.users[id].empty() ? wiring.users[id].front() : id;
    const std::string wanted = as_path(
        node.name.empty() ? fmt::format("{}.{}.{}", parts[place], scopes[place], node.op->name) : node.name);
    std::string path = wanted;
    while (!taken.insert(path).second) path = fmt::format("{}_{}", wanted, ++repeats[wanted]);
    paths.push_back(path);
  }
  return paths;
}

}  // namespace gradus
