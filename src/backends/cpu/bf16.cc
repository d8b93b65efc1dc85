#include "backends/cpu/bf16.h"

#include <algorithm>
#include <map>

#include "backends/cpu/limits.h"
#include "base/shape.h"
#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/primitives.h"
#include "passes/fusion.h"
#include "passes/normalized.h"

namespace gradus::cpu {
namespace {

bool gains_by_bf16(const Program& program, const Node& node) {
  const bool has_tiles = bf16_hardware() == Bf16Hardware::tiles;
  // With fewer channels, a product waits for memory and not for its multiplications. The products that
  // measure an expansion, whose variance bf16 would spoil, always have fewer.
  const int64_t fewest = has_tiles ? 32 : 64;
  const auto input = [&](int position) { return program.shape(node.inputs[position]); };
  if (node.op == &kMatmul) {
    // The examples are the rows, or in a weight's gradient the depth.
    const Matmul m(node.attribute.get<MatmulSpec>(), input(0), input(1), node.type.shape);
    return std::min(m.columns, m.transpose_a ? m.rows : m.depth) >= fewest;
  }
  if (node.op != &kConv && node.op != &kConvInputGradient && node.op != &kConvWeightGradient) return false;
  const Convolution conv(node, input(0), input(1));
  // Vectors of bf16 are at most twice as fast as those of fp32, which Winograd's method beats.
  const bool prefers_winograd =
      conv.window.kernel == 3 && conv.window.stride == 1 && conv.window.dilation == 1 && !has_tiles;
  return conv.groups == 1 && std::min(conv.x[3], conv.y[3]) >= fewest && !prefers_winograd;
}

/// For each node, whether the gradient of a batch norm or of a GELU reads it.
std::vector<bool> saved_for_gradients(const Program& program) {
  std::vector<bool> is_saved = measured_by_batch_norm(program);
  for (const Node& node : program.nodes) {
    if (node.op == &kGeluSlope) is_saved[node.inputs[0]] = true;
  }
  return is_saved;
}

/// Whether the node is a contraction, or one with its bias.
bool is_layer_output(const Program& program, const Node& node) {
  return (node.op == &kAdd ? program.nodes[storage_of(program, node.inputs[0])] : node).op->kind ==
         OpKind::contraction;
}

}  // namespace

Program round_wide_factors(const Program& program) {
  Program rounded = program;
  for (Node& node : rounded.nodes) node.hints.bf16_inputs = gains_by_bf16(program, node);
  return rounded;
}

Program narrow_saved_activations(const Program& program) {
  const std::vector<bool> is_saved = saved_for_gradients(program);
  std::map<int, int> narrow_of;
  return rewrite(program, [&](int id, Node node, std::vector<Node>& nodes) {
    for (int& input : node.inputs) {
      const bool streams = node.op->kind == OpKind::reduction ||
                           (node.op->is_elementwise() && node.type.shape == nodes[input].type.shape);
      if (streams && narrow_of.contains(input)) input = narrow_of[input];
    }
    const int exact = append(nodes, std::move(node));
    const Shape& shape = program.shape(id);
    // A row has to take whole floats.
    if (is_saved[id] && is_layer_output(program, program.nodes[id]) && shape.back() % 2 == 0)
      narrow_of[exact] =
          append(nodes, {.op = &kRoundToBf16, .inputs = {exact}, .type = {kStoredBf16, shape}});
    return exact;
  });
}

}  // namespace gradus::cpu
