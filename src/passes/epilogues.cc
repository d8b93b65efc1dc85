#include "passes/epilogues.h"

#include <optional>

namespace gradus {
namespace {

/// The step that the node would be in the epilogue of its input at this position.
std::optional<EpilogueStep> epilogue_step(const Node& node, size_t position, const std::vector<Node>& nodes) {
  if (node.op == &kGelu) return EpilogueStep::gelu;
  if (node.op != &kAdd && node.op != &kMultiply) return std::nullopt;
  const Shape& other = nodes[node.inputs[1 - position]].type.shape;
  if (other == Shape{node.type.shape.back()})
    return node.op == &kAdd ? EpilogueStep::bias : EpilogueStep::scale;
  return node.op == &kAdd && other == node.type.shape ? std::optional(EpilogueStep::residual) : std::nullopt;
}

/// A weight's gradient has two axes, and so is left alone. Fused with its accumulation, it would wait for the
/// end of the backward pass, and keep its inputs until then.
bool is_dense_over_tokens(const Node& node, const std::vector<Node>& nodes) {
  return (node.op == &kMatmul || node.op == &kFusedMatmul) && node.type.shape.size() > 2 &&
         nodes[node.inputs[1]].type.shape.size() == 2;
}

}  // namespace

const OpDef kFusedMatmul{.name = "fused_matmul", .kind = OpKind::contraction};

FusedMatmulSpec fused_spec_of(const Node& node) {
  return node.op == &kMatmul ? FusedMatmulSpec{node.attribute.get<MatmulSpec>()}
                             : node.attribute.get<FusedMatmulSpec>();
}

Program fuse_epilogues(const Program& program) {
  const std::vector<int> uses = use_counts(program);
  return rewrite(program, [&](int id, Node node, std::vector<Node>& nodes) {
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const Node& product = nodes[node.inputs[position]];
      if (uses[program.nodes[id].inputs[position]] > 1 || !is_dense_over_tokens(product, nodes) ||
          product.type != node.type)
        continue;
      FusedMatmulSpec spec = fused_spec_of(product);
      const std::optional<EpilogueStep> step = epilogue_step(node, position, nodes);
      if (!step || (!spec.steps.empty() && spec.steps.back() >= *step)) continue;
      spec.steps.push_back(*step);
      Node fused = product;
      fused.op = &kFusedMatmul;
      fused.attribute = Attribute::of(spec);
      if (step != EpilogueStep::gelu) fused.inputs.push_back(node.inputs[1 - position]);
      return append(nodes, std::move(fused));
    }
    return append(nodes, std::move(node));
  });
}

}  // namespace gradus
