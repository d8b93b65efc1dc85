#include "backends/cpu/cost.h"

#include <fmt/format.h>

#include "ops/convolution.h"
#include "ops/primitives.h"

namespace gradus::cpu {

void record(Profile& profile, const Program& program, const Step& step, const Kernel& kernel,
            double seconds) {
  const Node& node = program.nodes[step.outputs[0]];
  const auto input = [&](int position) { return program.shape(step.inputs[position]); };
  std::string shapes = to_string(step.is_loop ? step.shape : input(0));
  int64_t products = 0;
  if (node.op == &kMatmul) {
    shapes += " by " + to_string(input(1));
    products =
        element_count(node.type.shape) * input(0)[node.attribute.get<MatmulSpec>().transpose_a ? 0 : 1];
  } else if (node.op == &kConv || node.op == &kConvInputGradient || node.op == &kConvWeightGradient) {
    const Convolution conv(node, input(0), input(1));
    shapes = fmt::format("{} by {}", to_string(conv.x), to_string(conv.w));
    products = element_count(conv.w) * conv.y[0] * conv.y[1] * conv.y[2];
  }

  Profile::Row& row = profile.rows[fmt::format("{} {}{}", step.is_loop ? "loop" : node.op->name, shapes,
                                               kernel.method.empty() ? "" : ", " + kernel.method)];
  ++row.calls;
  row.seconds += seconds;
  row.flops += 2 * static_cast<double>(products);
  for (const std::vector<int>* ids : {&step.inputs, &step.outputs}) {
    for (const int id : *ids) row.bytes += static_cast<double>(byte_count(program.nodes[id].type));
  }
}

}  // namespace gradus::cpu
