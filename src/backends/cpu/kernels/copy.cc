#include <cstring>

#include "backends/cpu/kernels/kernels.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

/// Transposes and slices gather a dense tensor from a strided one; an unslice scatters it back.
struct StridedCopy {
  /// Copies all axes from this one on. Returns the floats that it has copied.
  int64_t copy(size_t axis, float* near, float* far) const {
    const int64_t length = dense[axis];
    const int64_t step = strided.strides[axis];
    if (axis + 1 < dense.size()) {
      int64_t copied = 0;
      for (int64_t i = 0; i < length; ++i) copied += copy(axis + 1, near + copied, far + i * step);
      return copied;
    }
    if (step == 1) {
      std::memcpy(scatters ? far : near, scatters ? near : far, length * sizeof(float));
    } else if (scatters) {
      for (int64_t i = 0; i < length; ++i) far[i * step] = near[i];
    } else {
      for (int64_t i = 0; i < length; ++i) near[i] = far[i * step];
    }
    return length;
  }

  bool scatters;
  Shape dense;
  Placement strided;
};

}  // namespace

Kernel copy_kernel(const KernelRequest& request) {
  const Node& node = request.node();
  const bool scatters = node.op == &kUnslice;
  const Shape& large = scatters ? request.output() : request.input();
  const StridedCopy plan{scatters, scatters ? request.input() : request.output(),
                         node.op == &kTranspose ? place_transpose(large, node.attribute.get<Axes>())
                                                : place_slice(large, node.attribute.get<SliceSpec>())};
  const int64_t zeros = scatters ? element_count(large) : 0;
  // The work is divided along the axes before this one.
  size_t axis = plan.dense.size() - 1;
  int64_t length = plan.dense[axis];
  while (axis > 0 && length * plan.dense[axis - 1] <= kJobElements) length *= plan.dense[--axis];

  const auto run = [=](const Buffers& buffers) {
    float* near = scatters ? buffers.inputs[0] : buffers.outputs[0];
    float* far = (scatters ? buffers.outputs[0] : buffers.inputs[0]) + plan.strided.first;
    std::memset(buffers.outputs[0], 0, zeros * sizeof(float));
    buffers.pool.for_ranges(
        element_count(plan.dense) / length, grain_for(length), [&](int64_t begin, int64_t end, int) {
          for (int64_t at = begin * length; at < end * length; at += length)
            plan.copy(axis, near + at, far + strided_offset(at, plan.dense, plan.strided.strides));
        });
  };
  return {.run = run};
}

}  // namespace gradus::cpu
