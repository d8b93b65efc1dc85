#include "formats/tensorboard/wiring.h"

#include <algorithm>

#include "graph/graph_data.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

using std::ranges::all_of;
using std::ranges::any_of;

/// For each node: whether it is a source, or depends on one.
template <class IsSource>
std::vector<bool> downstream_of(const Wiring& graph, IsSource is_source) {
  std::vector<bool> reached(graph.size());
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    reached[id] = is_source(node) || any_of(node.inputs, [&](int input) { return reached[input]; });
  }
  return reached;
}

/// grad() starts with the number 1, and takes it back through scalars to a sum, whose gradient is a reshape
/// and a broadcast. ones() differs: it broadcasts at once.
bool starts_gradients(const Wiring& graph, int id) {
  const Node& start = graph.nodes[id];
  if (start.op != &kConstant || start.type != TensorType{} || start.attribute.get<Tensor>().item() != 1)
    return false;
  while (graph.nodes[id].type.shape.empty() && !graph.users[id].empty()) {
    id = graph.users[id].front();
    // A number in the user's own formula, as in 1 - loss, meets a forward value in these.
    if (graph.nodes[id].op == &kSubtract || graph.nodes[id].op == &kAdd) return false;
  }
  return graph.nodes[id].op == &kReshape && !graph.users[id].empty() &&
         graph.nodes[graph.users[id].front()].op == &kBroadcast;
}

/// The last node that a call of grad() added: the last to need an activation, as it is or transformed once.
int end_of_gradients(const Wiring& graph, int start) {
  const std::vector<bool> flows =
      downstream_of(graph, [&](const Node& node) { return &node == &graph.nodes[start]; });
  const auto is_activation = [&](int id) {
    return id < start && graph.nodes[id].op != &kVariable && !graph.nodes[id].type.shape.empty();
  };
  const auto is_needed = [&](int id) {
    return !flows[id] && (is_activation(id) || (id > start && any_of(graph.nodes[id].inputs, is_activation)));
  };
  int last = start;
  int last_with_activation = start;
  for (int id = start + 1; id < graph.size() && !starts_gradients(graph, id); ++id) {
    if (!flows[id]) continue;
    last = id;
    if (any_of(graph.nodes[id].inputs, is_needed)) last_with_activation = id;
  }
  return last_with_activation > start ? last_with_activation : last;
}

std::vector<Stage> find_stages(const Wiring& graph, const std::vector<bool>& fed) {
  std::vector<Stage> stages(graph.size(), Stage::forward);
  const auto is_past_forward = [&](int id) { return stages[id] != Stage::forward; };
  int end = -1;
  for (int id = 0; id < graph.size(); ++id) {
    if (starts_gradients(graph, id)) end = end_of_gradients(graph, id);
    if (any_of(graph.nodes[id].inputs, is_past_forward)) stages[id] = Stage::optimizer;
    if (id <= end) stages[id] = Stage::gradients;
  }
  // The optimizer also has nodes that see no gradient, such as decay * weight and count + 1.
  const auto is_optimizer = [&](int id) { return stages[id] == Stage::optimizer; };
  const std::vector<bool> uses_state = downstream_of(graph, is_training_state);
  for (int id = graph.size() - 1; id >= 0; --id) {
    const std::vector<int>& users = graph.users[id];
    if (is_past_forward(id) || fed[id] || graph.nodes[id].inputs.empty()) continue;
    if (users.empty() ? uses_state[id] : all_of(users, is_optimizer)) stages[id] = Stage::optimizer;
  }
  return stages;
}

/// The nodes of each call of a model: calls share their variables and inputs, and nothing else.
std::vector<std::vector<int>> find_calls(const Wiring& graph) {
  std::vector<bool> seen(graph.size());
  std::vector<std::vector<int>> calls;
  for (int first = 0; first < graph.size(); ++first) {
    std::vector<int> call;
    const auto visit = [&](int id) {
      if (seen[id] || !graph.learned[id] || graph.nodes[id].inputs.empty()) return;
      seen[id] = true;
      if (graph.stages[id] == Stage::forward) call.push_back(id);
    };
    visit(first);
    for (size_t done = 0; done < call.size();) {  // It grows meanwhile.
      const int id = call[done++];
      std::ranges::for_each(graph.nodes[id].inputs, visit);
      std::ranges::for_each(graph.users[id], visit);
    }
    if (!call.empty()) calls.push_back(std::move(call));
  }
  return calls;
}

std::vector<int> find_evaluations(const Wiring& graph, const std::vector<bool>& fed) {
  const auto is_differentiated = [&](int id) {
    return any_of(graph.users[id], [&](int user) { return graph.stages[user] == Stage::gradients; });
  };
  std::vector<std::vector<int>> calls = find_calls(graph);
  std::vector<int> evaluations(graph.size());
  if (std::erase_if(calls, [&](const auto& call) { return any_of(call, is_differentiated); }) == 0)
    return evaluations;
  int count = 0;
  for (const std::vector<int>& call : calls) {
    if (!any_of(call, [&](int id) { return fed[id]; })) continue;
    ++count;
    for (const int id : call) evaluations[id] = count;
  }
  return evaluations;
}

}  // namespace

Wiring::Wiring(const Graph& graph) : nodes(GraphData::of(graph).nodes), users(nodes.size()) {
  for (int id = 0; id < size(); ++id) {
    for (const int input : nodes[id].inputs) users[input].push_back(id);
  }
  learned = downstream_of(*this, [](const Node& node) { return node.op == &kVariable; });
  const std::vector<bool> fed = downstream_of(
      *this, [](const Node& node) { return node.op == &kPlaceholder && !node.type.shape.empty(); });
  stages = find_stages(*this, fed);
  evaluations = find_evaluations(*this, fed);
}

bool is_training_state(const Node& node) { return node.op == &kVariable && node.name.starts_with("state."); }

}  // namespace gradus
