#include <algorithm>

#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

/// For each node up to `last`: whether a gradient at it could reach one of the xs.
std::vector<bool> leads_to(const GraphData& graph, const Values& xs, int last) {
  std::vector<bool> leads(graph.nodes.size());
  for (const Value x : xs) leads[GraphData::id(x)] = true;
  for (int id = 0; id <= last; ++id) {
    const Node& node = graph.nodes[id];
    if (node.op->gradient == nullptr || node.type.dtype != f32) continue;
    if (std::ranges::any_of(node.inputs, [&](int input) { return leads[input]; })) leads[id] = true;
  }
  return leads;
}

}  // namespace

Values grad(const Input& y, const Values& xs) {
  Values inputs = xs;
  inputs.push_back(y);
  const OpCall call("grad", y.place, inputs);
  call.expect_f32();
  if (y.rank() != 0)
    throw call.error("takes a scalar, but got {}", describe(y)).fix("reduce it with sum or mean");

  GraphData& graph = GraphData::of(y);
  const std::vector<bool> leads = leads_to(graph, xs, GraphData::id(y));
  Values gradients(graph.nodes.size());
  gradients[GraphData::id(y)] = ones_like(y);
  for (int id = GraphData::id(y); id >= 0; --id) {
    const Node& node = graph.nodes[id];
    if (!gradients[id] || node.op->gradient == nullptr) continue;
    const DeviceScope beside(y.graph(), graph.value(id).device());
    // Last input first: a layer's weight gradient comes before its input gradient, so the saved activation is
    // freed sooner.
    for (int wanted = static_cast<int>(node.inputs.size()) - 1; wanted >= 0; --wanted) {
      const int input = node.inputs[wanted];
      if (!leads[input]) continue;
      Value part = node.op->gradient({node, graph.value(id), gradients[id], wanted});
      if (!part) continue;
      if (node.op->is_elementwise()) part = sum_to(part, graph.nodes[input].type.shape);
      gradients[input] = gradients[input] ? gradients[input] + part : part;
    }
  }

  Values results;
  for (const Value x : xs) {
    const Value gradient = gradients[GraphData::id(x)];
    results.push_back(gradient ? gradient : zeros_like(x));
  }
  return results;
}

Value grad(const Input& y, Value x) { return grad(y, Values{x})[0]; }

}  // namespace gradus
