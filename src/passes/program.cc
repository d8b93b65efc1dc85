#include "passes/program.h"

#include <algorithm>

#include "base/error.h"
#include "base/shape.h"
#include "graph/needs.h"
#include "graph/op_def.h"

namespace gradus {
namespace {

/// The program, with those of `nodes` that its results need.
template <class Nodes>
Program with_needed(Program program, const Nodes& nodes) {
  const std::vector<bool> needed = needed_by(program.results(), nodes);
  std::vector<int> moved_to(nodes.size());
  program.nodes.clear();
  for (size_t id = 0; id < nodes.size(); ++id) {
    if (!needed[id]) continue;
    moved_to[id] = static_cast<int>(program.nodes.size());
    for (int& input : program.nodes.emplace_back(nodes[id]).inputs) input = moved_to[input];
  }
  for (int& output : program.outputs) output = moved_to[output];
  for (Program::Store& store : program.stores) store.value = moved_to[store.value];
  return program;
}

}  // namespace

std::vector<int> Program::results() const {
  std::vector<int> results = outputs;
  for (const Store& store : stores) results.push_back(store.value);
  return results;
}

Program extract(const GraphData& graph, Program request, int64_t batch) {
  const std::vector<bool> needed = needed_by(request.results(), graph.nodes);
  for (const auto [variable, next] : graph.next_on_read) {
    const bool assigned = std::ranges::count(request.stores, variable, &Program::Store::variable) > 0;
    if (needed[variable] && !assigned) request.stores.push_back({variable, next});
  }
  Program program = with_needed(std::move(request), graph.nodes);
  for (const Node& node : program.nodes) {
    if (node.op == &kPlaceholder && std::ranges::count(program.feeds, node.attribute.get<int>()) == 0) {
      throw error("Session::run", "the placeholder \"{}\" {} has no feed", node.name, to_string(node.type))
          .fix("add it to the run's feeds");
    }
  }
  for (Node& node : program.nodes) {
    if (batch == 0 && is_open(node.type.shape)) {
      throw error("Session::run", "{} {} needs a batch size", node.op->name, to_string(node.type))
          .fix("feed a placeholder whose shape holds kBatch");
    }
    node.type.shape = bind_batch(node.type.shape, batch);
    check_shape("Session::run", node.type.shape);
  }
  return program;
}

Program rewrite(const Program& program, const Rule& rule) {
  Program result{{}, program.feeds, program.outputs, program.stores};
  std::vector<int> moved_to;
  for (Node node : program.nodes) {
    for (int& input : node.inputs) input = moved_to[input];
    moved_to.push_back(rule(static_cast<int>(moved_to.size()), std::move(node), result.nodes));
  }
  for (int& output : result.outputs) output = moved_to[output];
  for (Program::Store& store : result.stores) store.value = moved_to[store.value];
  return prune(std::move(result));
}

std::vector<int> use_counts(const Program& program) {
  std::vector<int> uses(program.nodes.size());
  for (const int result : program.results()) ++uses[result];
  for (const Node& node : program.nodes) {
    for (const int input : node.inputs) ++uses[input];
  }
  return uses;
}

int append(std::vector<Node>& nodes, Node node) {
  nodes.push_back(std::move(node));
  return static_cast<int>(nodes.size()) - 1;
}

Program prune(Program program) {
  const std::vector<Node> nodes = std::move(program.nodes);
  program.nodes = {};
  return with_needed(std::move(program), nodes);
}

}  // namespace gradus
