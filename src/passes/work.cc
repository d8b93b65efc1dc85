#include "passes/work.h"

#include "base/shape.h"
#include "ops/convolution.h"
#include "ops/primitives.h"
#include "passes/epilogues.h"
#include "passes/stages.h"

namespace gradus {

int64_t product_count(const Program& program, const Step& step) {
  if (step.stage) {
    int64_t count = 0;
    const Schedule& schedule = step.stage->schedules[0];
    for (const Step& part : schedule.steps) count += product_count(schedule.program, part);
    return count / step.stage->tile_examples * step.stage->examples;
  }
  if (!step.parts.empty()) {
    int64_t count = 0;
    for (const Step& part : step.parts) count += product_count(program, part);
    return count;
  }
  const Node& node = program.nodes[step.outputs[0]];
  if (node.op->kind != OpKind::contraction) return 0;
  const Shape& first = program.shape(step.inputs[0]);
  if (node.op == &kAttention || node.op == &kAttentionGradient)
    return (node.op == &kAttention ? 2 : 5) * element_count(first) / 3 * first[1];
  if (node.op == &kMatmul || node.op == &kFusedMatmul) {
    const Matmul matmul(fused_spec_of(node).matmul, first, program.shape(step.inputs[1]), node.type.shape);
    return element_count(node.type.shape) * matmul.depth;
  }
  const Convolution conv(node, first, program.shape(step.inputs[1]));
  return element_count(conv.w) * conv.y[0] * conv.y[1] * conv.y[2];
}

int64_t bytes_moved(const Program& program, const Step& step) {
  int64_t bytes = 0;
  for (const std::vector<int>* ids : {&step.inputs, &step.outputs}) {
    for (const int id : *ids) bytes += byte_count(program.nodes[id].type);
  }
  return bytes;
}

}  // namespace gradus
