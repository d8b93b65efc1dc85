#include "formats/tensorboard/node_scopes.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "graph/op_def.h"

namespace gradus {
namespace {

using Scopes = std::vector<std::optional<std::string>>;

std::string parent(const std::string& scope) {
  const size_t dot = scope.rfind('.');
  return dot == std::string::npos ? "" : scope.substr(0, dot);
}

/// The innermost scope that holds both.
std::string common(std::string a, const std::string& b) {
  while (!a.empty() && !(b + ".").starts_with(a + ".")) a = parent(a);
  return a;
}

/// Variables, and the nodes that read one. "state.trace.fc.bias" serves "fc.bias", so it counts as in "fc".
Scopes scopes_of_variables(const Wiring& graph) {
  std::set<std::string> weights;
  Scopes scopes(graph.size());
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op != &kVariable) continue;
    if (!is_training_state(node)) weights.insert(node.name);
    std::string name = node.name;
    while (!weights.contains(name) && name.find('.') != std::string::npos) name.erase(0, name.find('.') + 1);
    if (!weights.contains(name)) continue;
    scopes[id] = parent(name);
    for (const int user : graph.users[id]) scopes[user] = scopes[user].value_or(parent(name));
  }
  return scopes;
}

/// A layer begins where its variables are made or first read. It ends after they are last read, as soon
/// as one result is all that the nodes after it need. Gives its length.
size_t layer_length(const Wiring& graph, std::span<const int> run, const Scopes& scopes) {
  size_t length = 0;
  for (size_t i = 0; i < run.size(); ++i) length = scopes[run[i]] ? i + 1 : length;
  for (size_t i = 0; i + 1 < length; ++i) {
    while (length < run.size() &&
           std::ranges::any_of(
               graph.users[run[i]], [&](int user) { return user >= run[length] && user <= run.back(); })) {
      ++length;
    }
  }
  return length;
}

void place_layers(const Wiring& graph, Scopes& scopes) {
  std::vector<int> run;
  std::optional<std::string> layer;
  const auto close = [&] {
    for (const int id : std::span(run).first(layer_length(graph, run, scopes))) scopes[id] = layer;
    run.clear();
  };
  for (int id = 0; id < graph.size(); ++id) {
    if (graph.stages[id] != Stage::forward || !graph.learned[id]) continue;
    const bool is_other_call = !run.empty() && graph.evaluations[id] != graph.evaluations[run.back()];
    if (is_other_call || (scopes[id] && scopes[id] != layer)) close();
    if (scopes[id]) layer = scopes[id];
    if (graph.nodes[id].op != &kVariable) run.push_back(id);
  }
  close();
}

/// What lies between layers, such as a ReLU or a shortcut's sum, is in the scope around those that it
/// follows. What leads from the last layer to a scalar is the loss.
void place_between_layers(const Wiring& graph, Scopes& scopes) {
  const Scopes layers = scopes;
  std::vector<bool> feeds_layer(graph.size());
  std::vector<bool> feeds_loss(graph.size());
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (graph.stages[id] != Stage::forward) continue;
    if (graph.nodes[id].type == TensorType{}) feeds_loss[id] = true;
    for (const int input : graph.nodes[id].inputs) {
      if (layers[id] || feeds_layer[id]) feeds_layer[input] = true;
      if (feeds_loss[id]) feeds_loss[input] = true;
    }
  }
  for (int id = 0; id < graph.size(); ++id) {
    if (layers[id] || graph.stages[id] != Stage::forward || !graph.learned[id]) continue;
    for (const int input : graph.nodes[id].inputs) {
      const std::optional<std::string> scope = scopes[input];
      if (!scope) continue;
      const bool is_shortcut = layers[graph.users[input].front()].has_value();
      if (is_shortcut && scopes[id]) continue;
      const std::string around = layers[input] && feeds_layer[id] ? parent(*scope) : *scope;
      scopes[id] = common(scopes[id].value_or(around), around);
    }
    if (!feeds_layer[id] && feeds_loss[id]) scopes[id] = "loss";
  }
}

/// What does not depend on variables, or does not show which, is where its result is used.
void follow_users(const Wiring& graph, Scopes& scopes) {
  for (int id = graph.size() - 1; id >= 0; --id) {
    // Such as the learning rate, or a sum on the way to the global norm.
    const bool serves_all = graph.stages[id] == Stage::optimizer && graph.nodes[id].type.shape.empty() &&
                            (graph.learned[id] || graph.users[id].size() > 1);
    if (scopes[id] || serves_all) continue;
    const auto user = std::ranges::find_if(graph.users[id], [&](int u) { return scopes[u].has_value(); });
    if (user != graph.users[id].end()) scopes[id] = scopes[*user];
  }
}

/// Gradients walk the forward nodes from last to first, and the values that they read show how far they are.
void place_gradients(const Wiring& graph, Scopes& scopes) {
  int position = 0;
  for (int id = 1; id < graph.size(); ++id) {
    if (graph.stages[id] != Stage::gradients) continue;
    if (graph.stages[id - 1] != Stage::gradients) position = id - 1;
    for (const int input : graph.nodes[id].inputs) {
      if (graph.stages[input] != Stage::forward) continue;
      int differentiated = std::min(input, position);
      for (const int user : graph.users[input]) {
        if (user <= position && graph.evaluations[user] == 0) differentiated = user;
      }
      position = differentiated;
      scopes[id] = scopes[position];
    }
  }
}

void follow_inputs(const Wiring& graph, Scopes& scopes) {
  for (int id = 0; id < graph.size(); ++id) {
    if (scopes[id]) continue;
    for (const int input : graph.nodes[id].inputs) {
      if (const std::optional<std::string> scope = scopes[input])
        scopes[id] = common(scopes[id].value_or(*scope), *scope);
    }
  }
}

}  // namespace

std::vector<std::string> node_scopes(const Wiring& graph) {
  Scopes scopes = scopes_of_variables(graph);
  for (const auto place :
       {place_layers, place_between_layers, place_gradients, follow_users, follow_inputs, follow_users})
    place(graph, scopes);
  std::vector<std::string> found;
  for (const std::optional<std::string>& scope : scopes) found.push_back(scope.value_or(""));
  return found;
}

}  // namespace gradus
