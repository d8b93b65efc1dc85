#include "passes/normalized.h"

#include "base/shape.h"
#include "ops/primitives.h"
#include "passes/fusion.h"

namespace gradus {

std::vector<bool> measured_by_batch_norm(const Program& program) {
  std::vector<bool> is_measured(program.nodes.size());
  for (const Node& node : program.nodes) {
    if (node.op != &kSubtract) continue;
    // It subtracts a pixel of x from x.
    const Node& pivot = program.nodes[storage_of(program, node.inputs[1])];
    const Node& x = program.nodes[node.inputs[0]];
    const int exact = x.type.dtype == kStoredBf16 ? x.inputs[0] : node.inputs[0];
    if (pivot.op == &kSlice) is_measured[exact] = true;
  }
  return is_measured;
}

Program exploit_norms(const Program& program) {
  const std::vector<Node>& old = program.nodes;
  const std::vector<int> uses = use_counts(program);
  std::vector<bool> is_normalized = measured_by_batch_norm(program);
  std::vector<bool> folds(old.size());
  const auto by_channel = [&](const Node& node, const OpDef& op) {
    return node.op == &op && !node.type.shape.empty() &&
           program.shape(node.inputs[1]) == Shape{node.type.shape.back()};
  };
  const auto is_constant = [&](int id) { return old[id].op == &kConstant; };
  for (const Node& node : old) {
    // With stored statistics: x * scale + shift.
    if (!by_channel(node, kAdd) || !by_channel(old[node.inputs[0]], kMultiply)) continue;
    const int scaled = node.inputs[0];
    const int x = old[scaled].inputs[0];
    if (old[x].type != node.type) continue;
    is_normalized[x] = true;
    if (old[x].op != &kConv) continue;
    folds[scaled] = uses[x] == 1 && !old[x].hints.bf16_inputs && !old[x].hints.fp16_inputs &&
                    (is_constant(old[x].inputs[1]) ||
                     element_count(program.shape(old[x].inputs[1])) < element_count(program.shape(x)));
  }

  // A max pool before the norm passes the convolution's numbers on as they are.
  for (size_t id = 0; id < old.size(); ++id) {
    if (old[id].op == &kPickAtMax && is_normalized[id]) is_normalized[old[id].inputs[0]] = true;
  }

  return rewrite(program, [&](int id, Node node, std::vector<Node>& nodes) {
    node.hints.noise = is_normalized[id];
    if (!folds[id]) return append(nodes, std::move(node));
    Node conv = nodes[node.inputs[0]];
    const int weight = conv.inputs[1];
    conv.inputs[1] =
        append(nodes, {.op = &kMultiply, .inputs = {weight, node.inputs[1]}, .type = nodes[weight].type});
    return append(nodes, std::move(conv));
  });
}

}  // namespace gradus
