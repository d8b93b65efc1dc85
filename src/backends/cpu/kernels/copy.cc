#include <cstring>

#include "backends/cpu/kernels/kernels.h"
#include "ops/primitives.h"

namespace gradus::cpu {

// Transposes and slices gather a dense tensor from a strided one; an unslice scatters it back.
Kernel copy_kernel(const KernelRequest& request) {
  const Node& node = request.node();
  const bool scatters = node.op == &kUnslice;
  const Shape& large = scatters ? request.output() : request.input();
  const Shape dense = scatters ? request.input() : request.output();
  const Placement strided = node.op == &kTranspose ? place_transpose(large, node.attribute.get<Axes>())
                                                   : place_slice(large, node.attribute.get<SliceSpec>());
  const int64_t zeros = scatters ? element_count(large) : 0;

  const auto run = [=](const Buffers& buffers) {
    const int64_t length = dense.back();
    const int64_t step = strided.strides.back();
    std::memset(buffers.outputs[0], 0, zeros * sizeof(float));
    buffers.pool.for_ranges(
        element_count(dense) / length, grain_for(length), [&](int64_t begin, int64_t end, int) {
          for (int64_t row = begin; row < end; ++row) {
            const int64_t far = strided.first + strided_offset(row * length, dense, strided.strides);
            const float* from = buffers.inputs[0] + (scatters ? row * length : far);
            float* to = buffers.outputs[0] + (scatters ? far : row * length);
            if (step == 1) {
              std::memcpy(to, from, length * sizeof(float));
              continue;
            }
            for (int64_t i = 0; i < length; ++i) to[scatters ? i * step : i] = from[scatters ? i : i * step];
          }
        });
  };
  return {.run = run};
}

}  // namespace gradus::cpu
