#include "passes/precision.h"

#include "ops/primitives.h"

namespace gradus {
namespace {

Program round_factors(const Program& program, const OpDef& rounding, bool KernelHints::* is_rounded) {
  return rewrite(program, [&](int, Node node, std::vector<Node>& nodes) {
    if (node.op->kind != OpKind::contraction) return append(nodes, std::move(node));
    node.hints.*is_rounded = true;
    for (int& input : node.inputs)
      input = append(nodes, {.op = &rounding, .inputs = {input}, .type = nodes[input].type});
    return append(nodes, std::move(node));
  });
}

/// Whether each value goes into a stored one with no sum or product between. With a batch of one, the
/// gradient of a position embedding does, and has the shape of an activation.
std::vector<bool> feeds_state(const Program& program) {
  std::vector<bool> feeds(program.nodes.size());
  for (const Program::Store& store : program.stores) feeds[store.value] = true;
  for (size_t id = feeds.size(); id-- > 0;) {
    const Node& node = program.nodes[id];
    if (!feeds[id] || node.op->kind == OpKind::reduction || node.op->kind == OpKind::contraction ||
        node.op->definition != nullptr)
      continue;
    for (const int input : node.inputs) feeds[input] = true;
  }
  return feeds;
}

}  // namespace

Program multiply_in_bf16(const Program& program) {
  return round_factors(program, kRoundToBf16, &KernelHints::bf16_inputs);
}

Program multiply_in_fp16(const Program& program) {
  return round_factors(program, kRoundToFp16, &KernelHints::fp16_inputs);
}

Program round_activations(const Program& program) {
  std::vector<int> readers(program.nodes.size());
  for (const Node& node : program.nodes) {
    for (const int input : node.inputs) ++readers[input];
  }
  const std::vector<bool> is_state = feeds_state(program);
  // For each activation, the rounding of the product that it comes from. Null for all other values.
  std::vector<const OpDef*> roundings(program.nodes.size());
  return rewrite(program, [&](int id, Node node, std::vector<Node>& nodes) {
    const Shape& shape = program.shape(id);
    // Between the examples and the channels, it has pixels or tokens.
    const bool has_positions = shape.size() >= 3 && element_count(shape) > shape.front() * shape.back();
    if (!has_positions || is_state[id] || node.op == &kConvWeightGradient ||
        node.op->kind == OpKind::reduction)
      return append(nodes, std::move(node));
    if (node.op->kind == OpKind::contraction) {
      if (node.hints.bf16_inputs) roundings[id] = &kRoundToBf16;
      if (node.hints.fp16_inputs) roundings[id] = &kRoundToFp16;
      return append(nodes, std::move(node));  // Its result is narrow already.
    }
    for (const int input : program.nodes[id].inputs) {
      if (roundings[input] != nullptr) roundings[id] = roundings[input];
    }
    const int exact = append(nodes, std::move(node));
    if (roundings[id] == nullptr || readers[id] < 2) return exact;
    return append(nodes, {.op = roundings[id], .inputs = {exact}, .type = nodes[exact].type});
  });
}

}  // namespace gradus
