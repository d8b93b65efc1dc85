#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

// A job is a block of the result. It packs the pieces of b that it needs, one after another, into cache.
constexpr int64_t kMostRows = 32 * kProductRows;
constexpr int64_t kMostColumns = 128;
constexpr int64_t kMostDepth = 256;

}  // namespace

Kernel matmul_kernel(const KernelRequest& request) {
  const auto spec = request.node().attribute.get<MatmulSpec>();
  const int64_t rows = request.output()[0];
  const int64_t columns = request.output()[1];
  const int64_t depth = request.input(0)[spec.transpose_a ? 0 : 1];
  const int64_t a_row = spec.transpose_a ? 1 : depth;
  const int64_t a_depth = spec.transpose_a ? rows : 1;
  const int64_t b_depth = spec.transpose_b ? 1 : columns;
  const int64_t b_column = spec.transpose_b ? depth : 1;

  const Partition down = Partition::up_to(rows, kMostRows, kProductRows);
  const Partition across = Partition::up_to(
      columns, std::min(kMostColumns, ceil_div(columns * down.count(), request.threads)), panel_width());
  const Partition depths = Partition::up_to(depth, kMostDepth);
  const Panels panels(depths.size, across.size);

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(down.count() * across.count(), [&](int64_t job, int thread) {
      const int64_t i = job / across.count();
      const int64_t j = job % across.count();
      float* packed = buffers.workspace + thread * whole_lines(panels.size);
      for (int64_t k = 0; k < depths.count(); ++k) {
        panels.pack(buffers.inputs[1] + depths.begin(k) * b_depth + across.begin(j) * b_column, b_depth,
                    b_column, depths.length(k), across.length(j), packed);
        multiply({down.length(i), across.length(j), depths.length(k),
                  buffers.inputs[0] + down.begin(i) * a_row + depths.begin(k) * a_depth, a_row, a_depth,
                  packed, panels.panel, panels.width,
                  buffers.outputs[0] + down.begin(i) * columns + across.begin(j), columns, k > 0});
      }
    });
  };
  return {.workspace_floats = request.threads * whole_lines(panels.size), .run = run};
}

}  // namespace gradus::cpu
