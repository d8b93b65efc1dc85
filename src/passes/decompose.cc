#include "passes/decompose.h"

#include "ops/definition.h"

namespace gradus {

Program decompose(const Program& program, const std::function<bool(const Node&)>& is_kept) {
  return rewrite(program, [&](int, Node node, std::vector<Node>& nodes) {
    if (node.op->definition == nullptr || (is_kept && is_kept(node))) return append(nodes, std::move(node));
    std::vector<Shape> shapes;
    for (const int input : node.inputs) shapes.push_back(nodes[input].type.shape);
    std::vector<int> moved_to = node.inputs;
    for (Node part : expand_definition(node, shapes)) {
      if (part.op == &kPlaceholder) continue;
      for (int& input : part.inputs) input = moved_to[input];
      part.hints = node.hints;
      moved_to.push_back(append(nodes, std::move(part)));
    }
    return moved_to.back();
  });
}

}  // namespace gradus
