#include "backends/cpu/cost.h"

#include <fmt/format.h>

#include "ops/convolution.h"
#include "ops/primitives.h"
#include "passes/epilogues.h"
#include "passes/work.h"

namespace gradus::cpu {

void record(Profile& profile, const Program& program, const Step& step, const Kernel& kernel,
            double seconds) {
  const Node& node = program.nodes[step.outputs[0]];
  const auto input = [&](int position) { return program.shape(step.inputs[position]); };
  std::string shapes = to_string(step.is_loop ? step.shape : input(0));
  if (step.is_loop) {
    for (const Step& part : step.parts)
      shapes += part.is_loop ? ""
                             : fmt::format(" with {} by {}", program.nodes[part.outputs[0]].op->name,
                                           to_string(program.shape(part.inputs[1])));
  } else if (node.op == &kMatmul || node.op == &kFusedMatmul) {
    const MatmulSpec spec = fused_spec_of(node).matmul;
    shapes += fmt::format("{} by {}{}", spec.transpose_a ? "^T" : "", to_string(input(1)),
                          spec.transpose_b ? "^T" : "");
  } else if (node.op == &kConv || node.op == &kConvInputGradient || node.op == &kConvWeightGradient) {
    const Convolution conv(node, input(0), input(1));
    shapes = fmt::format("{} by {} to {}", to_string(conv.x), to_string(conv.w), to_string(conv.y));
  }

  Profile::Row& row = profile.rows[fmt::format("{} {}{}", step.is_loop ? "loop" : node.op->name, shapes,
                                               kernel.method.empty() ? "" : ", " + kernel.method)];
  ++row.calls;
  row.seconds += seconds;
  row.flops += 2 * static_cast<double>(product_count(program, step));
  row.bytes += static_cast<double>(bytes_moved(program, step));
}

}  // namespace gradus::cpu
