#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/large_product.h"
#include "backends/cpu/kernels/partition.h"
#include "ops/primitives.h"

namespace gradus::cpu {

Kernel matmul_kernel(const KernelRequest& request) {
  const auto spec = request.node().attribute.get<MatmulSpec>();
  const int64_t rows = request.output()[0];
  const int64_t columns = request.output()[1];
  const int64_t depth = request.input(0)[spec.transpose_a ? 0 : 1];
  const int64_t a_row = spec.transpose_a ? 1 : depth;
  const int64_t a_depth = spec.transpose_a ? rows : 1;
  const int64_t b_depth = spec.transpose_b ? 1 : columns;
  const int64_t b_column = spec.transpose_b ? depth : 1;

  const auto cut = blocks_for_threads(rows, columns, request.threads);
  const Partition down = cut.first;
  const Partition across = cut.second;

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(down.count() * across.count(), [&](int64_t job, int thread) {
      const int64_t i = job / across.count();
      const int64_t j = job % across.count();
      multiply({down.length(i), across.length(j), depth, buffers.inputs[0] + down.begin(i) * a_row, a_row,
                a_depth, buffers.inputs[1] + across.begin(j) * b_column, b_depth, b_column,
                buffers.outputs[0] + down.begin(i) * columns + across.begin(j), columns},
               buffers.workspace + thread * LargeProduct::kScratchFloats);
    });
  };
  return {.workspace_floats = request.threads * LargeProduct::kScratchFloats, .run = run};
}

}  // namespace gradus::cpu
