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

}  // namespace gradus
