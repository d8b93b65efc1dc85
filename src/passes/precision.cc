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
  // For each activation, the rounding of the product that it comes from. Null for all other values.
  std::vector<const OpDef*> roundings(program.nodes.size());
  return rewrite(program, [&](int id, Node node, std::vector<Node>& nodes) {
    const Shape& shape = program.shape(id);
    // Between the examples and the channels, it has pixels or tokens.
    const bool has_positions = shape.size() >= 3 && element_count(shape) > shape.front() * shape.back();
    if (!has_positions || node.op == &kConvWeightGradient || node.op->kind == OpKind::reduction)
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
