#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/product.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

// A job is a block of the result. It packs the pieces of b that it needs, one after another, into cache.
constexpr int64_t kMostRows = 32 * kProductRows;
constexpr int64_t kMostColumns = 128;
constexpr int64_t kMostDepth = 256;

/// The size of the fewest equal parts that are at most `most` and a multiple of `unit`.
int64_t part_size(int64_t total, int64_t most, int64_t unit) {
  return round_up(ceil_div(total, ceil_div(total, most)), unit);
}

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

  const int64_t height = part_size(rows, kMostRows, kProductRows);
  const int64_t down = ceil_div(rows, height);
  const int64_t width =
      part_size(columns, std::min(kMostColumns, ceil_div(columns * down, request.threads)), panel_width());
  const int64_t across = ceil_div(columns, width);

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(down * across, [&](int64_t job, int thread) {
      const int64_t row = job / across * height;
      const int64_t column = job % across * width;
      const int64_t count = std::min(width, columns - column);
      float* packed = buffers.workspace + thread * kMostDepth * width;
      for (int64_t k = 0; k < depth; k += kMostDepth) {
        const Panels panels(std::min(kMostDepth, depth - k), count);
        panels.pack(buffers.inputs[1] + k * b_depth + column * b_column, b_depth, b_column, 0, count, packed);
        multiply({std::min(height, rows - row), count, panels.depth,
                  buffers.inputs[0] + row * a_row + k * a_depth, a_row, a_depth, packed, panels.panel,
                  panels.width, buffers.outputs[0] + row * columns + column, columns, k > 0});
      }
    });
  };
  return {"matmul", request.threads * kMostDepth * width, run};
}

}  // namespace gradus::cpu
