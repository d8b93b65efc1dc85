#include "passes/precision.h"

#include "ops/primitives.h"

namespace gradus {

Program multiply_in_bf16(const Program& program) {
  return rewrite(program, [](int, Node node, std::vector<Node>& nodes) {
    node.leeway.bf16_inputs = node.op->kind == OpKind::contraction;
    for (int& input : node.inputs) {
      if (node.leeway.bf16_inputs)
        input = append(nodes, {.op = &kRoundToBf16, .inputs = {input}, .type = nodes[input].type});
    }
    return append(nodes, std::move(node));
  });
}

}  // namespace gradus
