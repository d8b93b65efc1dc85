#include "ops/definition.h"

#include "graph/needs.h"
#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {

std::vector<Node> expand_definition(const Node& node, const std::vector<Shape>& inputs) {
  const Graph graph;
  Values results;
  for (const Shape& shape : inputs)
    results.push_back(graph.placeholder(std::to_string(results.size()), {f32, shape}));
  results.push_back(node.op->definition(results, node.attribute));
  std::vector<Node> nodes;
  std::map<int, int> moved_to;
  for (const int id : needed_for(results)) {
    moved_to[id] = static_cast<int>(nodes.size());
    for (int& input : nodes.emplace_back(GraphData::of(graph).nodes[id]).inputs) input = moved_to.at(input);
  }
  return nodes;
}

Value pull_back(const OpDef& op, Values x, const Attribute& attribute, int wanted, Value dy) {
  // The other inputs and dy may be computed from this one, but not from a new view of it.
  x[wanted] = add_node(kReshape, {x[wanted]}, x[wanted].type());
  return grad(sum(op.definition(x, attribute) * dy), x[wanted]);
}

void reference_by_definition(const Evaluation& op) {
  std::vector<Shape> shapes;
  std::vector<Array> values;
  for (const Array* input : op.inputs) shapes.push_back(values.emplace_back(*input).shape);
  for (const Node& node : expand_definition(op.node, shapes)) {
    if (node.op == &kPlaceholder) continue;
    std::vector<const Array*> inputs;
    for (const int input : node.inputs) inputs.push_back(&values[input]);
    values.push_back(evaluate(node, inputs));
  }
  op.y = std::move(values.back());
}

Value gradient_by_definition(const Backward& op) {
  Values x;
  for (int input = 0; input < std::ssize(op.node.inputs); ++input) x.push_back(op.x(input));
  return pull_back(*op.node.op, x, op.node.attribute, op.wanted, op.dy);
}

}  // namespace gradus
