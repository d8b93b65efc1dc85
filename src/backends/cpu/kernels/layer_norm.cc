#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/kernels/rows.h"

namespace gradus::cpu {
namespace {

/// Each share of the rows has a sum of its own.
Kernel norm_weight_gradient(const Partition& shares, int64_t length, float epsilon) {
  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(shares.count(), [&](int64_t share, int) {
      float* sum = buffers.workspace + share * whole_lines(length);
      const int64_t at = shares.begin(share) * length;
      std::fill_n(sum, length, 0.0F);
      layer_norm_weight_gradient_rows({shares.length(share), length}, epsilon, buffers.inputs[0] + at,
                                      buffers.inputs[1] + at, sum);
    });
    add_up(buffers.workspace, shares.count(), length, buffers.outputs[0], buffers.pool);
  };
  return {.workspace_floats = shares.count() * whole_lines(length), .run = run};
}

}  // namespace

Kernel layer_norm_kernel(const KernelRequest& request) {
  const OpDef* op = request.node().op;
  const auto epsilon = static_cast<float>(request.node().attribute.get<double>());
  const int64_t length = request.input().back();
  const int64_t rows = element_count(request.input()) / length;
  if (op == &kLayerNormWeightGradient)
    return norm_weight_gradient(Partition::into(rows, request.threads), length, epsilon);
  const auto run = [=](const Buffers& buffers) {
    const std::span<float* const> x = buffers.inputs;
    buffers.pool.for_ranges(rows, grain_for(length), [&](int64_t begin, int64_t end, int) {
      const int64_t at = begin * length;
      if (op == &kLayerNorm) {
        layer_norm_rows({end - begin, length}, epsilon, x[0] + at, x[1], x[2], buffers.outputs[0] + at);
      } else {
        layer_norm_input_gradient_rows({end - begin, length}, epsilon, x[0] + at, x[1] + at, x[2],
                                       buffers.outputs[0] + at);
      }
    });
  };
  Kernel kernel{.run = run, .in_place = {{0, 0}}};
  if (op == &kLayerNormInputGradient) kernel.in_place.emplace_back(0, 1);
  return kernel;
}

}  // namespace gradus::cpu
