#include "backends/cpu/packed_weights.h"

#include "graph/op_def.h"

namespace gradus::cpu {

bool PackedWeights::are_frozen(const KernelRequest& request, int position) {
  return request.weights != nullptr && request.program.nodes[request.step.inputs[position]].op == &kConstant;
}

PackedWeights::PackedWeights(const KernelRequest& request, int position, const std::string& layout,
                             int64_t floats, Pack pack)
    : position_(position), floats_(floats), pack_(std::move(pack)) {
  if (!are_frozen(request, position)) return;
  const int id = request.step.inputs[position];
  const float* weights = request.program.nodes[id].attribute.get<Tensor>().values().data();
  std::shared_ptr<const Memory>& cached = request.weights->packed[{weights, layout}];
  if (!cached) {
    cached = std::make_shared<const Memory>(floats * kElementBytes);
    ThreadPool alone(1);
    pack_(weights, reinterpret_cast<float*>(cached->data()), alone);
  }
  frozen_ = cached;
  ++request.weights->packed_reads[id];
}

}  // namespace gradus::cpu
