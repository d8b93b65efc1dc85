#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/large_product.h"
#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/limits.h"
#include "backends/cpu/packed_weights.h"
#include "passes/epilogues.h"

namespace gradus::cpu {
namespace {

Epilogue epilogue_of(const std::vector<EpilogueStep>& steps, const Buffers& buffers) {
  Epilogue epilogue;
  size_t input = 2;
  for (const EpilogueStep step : steps) {
    if (step == EpilogueStep::bias) epilogue.bias = buffers.inputs[input++];
    if (step == EpilogueStep::gelu) epilogue.has_gelu = true;
    if (step == EpilogueStep::scale) epilogue.scale = buffers.inputs[input++];
    if (step == EpilogueStep::residual) epilogue.residual = buffers.inputs[input++];
  }
  return epilogue;
}

/// oneDNN multiplies, and the epilogue is a pass of its own.
Kernel amx_matmul(const KernelRequest& request, const Matmul& m, const std::vector<EpilogueStep>& steps) {
  Kernel kernel = onednn_matmul_kernel(request, m);
  if (steps.empty()) return kernel;
  kernel.run = [=, multiply_all = kernel.run](const Buffers& buffers) {
    multiply_all(buffers);
    const Epilogue epilogue = epilogue_of(steps, buffers);
    buffers.pool.for_ranges(m.rows, grain_for(m.columns), [&](int64_t begin, int64_t end, int) {
      apply_epilogue({end - begin, m.columns}, epilogue.from(begin * m.columns, 0),
                     buffers.outputs[0] + begin * m.columns);
    });
  };
  return kernel;
}

/// With b in the first-level cache, nothing is worth copying.
Kernel narrow_matmul(const Matmul& m) {
  const Partition down = Partition::up_to(m.rows, grain_for(m.depth + m.columns), kProductRows);
  return {.method = "narrow", .run = [=](const Buffers& buffers) {
            buffers.pool.for_ranges(
                m.batches * down.count(), grain_for(down.size * (m.depth + m.columns)),
                [&](int64_t begin, int64_t end, int) {
                  for (int64_t job = begin; job < end; ++job) {
                    const int64_t batch = job / down.count();
                    const int64_t row = batch * m.rows + down.begin(job % down.count());
                    multiply({down.length(job % down.count()), m.columns, m.depth,
                              buffers.inputs[0] + row * m.depth, m.depth, 1,
                              buffers.inputs[1] + batch * m.depth * m.columns, panel_width(), m.columns,
                              buffers.outputs[0] + row * m.columns, m.columns});
                  }
                });
          }};
}

/// Frozen weights lie in panels already, so nothing is copied. They pass through the cache once for each
/// block of rows, and the next ones are fetched meanwhile.
Kernel frozen_matmul(const KernelRequest& request, const Matmul& m, const std::vector<EpilogueStep>& steps) {
  const Panels panels(m.depth, m.columns);
  const PackedWeights weights(request, 1, m.transpose_b ? "transposed" : "direct", panels.size,
                              [=](const float* b, float* packed, ThreadPool&) {
                                panels.pack(b, m.b_depth(), m.b_column(), m.depth, m.columns, packed);
                              });
  const Partition depths = Partition::up_to(m.depth, 256, 16);
  const Partition down = Partition::up_to(m.rows, second_level_floats() / 4 / depths.size, kProductRows);
  const Partition across = Partition::into(m.columns, ceil_div(request.threads, down.count()), panel_width());
  const auto run = [=](const Buffers& buffers) {
    const Epilogue epilogue = epilogue_of(steps, buffers);
    buffers.pool.for_each(down.count() * across.count(), [&](int64_t job, int) {
      const int64_t row = down.begin(job / across.count());
      const int64_t rows = down.length(job / across.count());
      const int64_t first = across.begin(job % across.count());
      const Partition groups{across.length(job % across.count()), kMaxPanelWidth};
      const int64_t count = depths.count() * groups.count();
      const auto b_at = [&](int64_t step) {
        return weights.data(nullptr) + panels.offset(depths.begin(step / groups.count()),
                                                     first + groups.begin(step % groups.count()));
      };
      for (int64_t step = 0; step < count; ++step) {
        const int64_t k = step / groups.count();
        const int64_t column = first + groups.begin(step % groups.count());
        const int64_t width = groups.length(step % groups.count());
        const int64_t next = std::min(step + 1, count - 1);
        std::array ahead{
            Prefetcher(b_at(next), panels.panel, ceil_div(groups.length(next % groups.count()), panels.width),
                       depths.length(next / groups.count()) * panels.width, tiles_in(rows, width))};
        const int64_t corner = row * m.columns + column;
        multiply({rows, width, depths.length(k), buffers.inputs[0] + row * m.depth + depths.begin(k), m.depth,
                  1, b_at(step), panels.panel, panels.width, buffers.outputs[0] + corner, m.columns, k > 0,
                  ahead});
        if (k == depths.count() - 1 && !steps.empty())
          apply_epilogue({rows, width, m.columns}, epilogue.from(corner, column),
                         buffers.outputs[0] + corner);
      }
    });
  };
  return {.method = "frozen", .run = run};
}

}  // namespace

Kernel matmul_kernel(const KernelRequest& request) {
  const FusedMatmulSpec spec = fused_spec_of(request.node());
  const Matmul m(spec.matmul, request.input(0), request.input(1), request.output());
  const Arithmetic arithmetic = arithmetic_for(request.node().hints, m.rows, m.columns, m.depth);
  if (arithmetic == Arithmetic::bf16 && bf16_hardware() == Bf16Hardware::tiles && m.batches == 1 &&
      std::min({m.rows, m.columns, m.depth}) >= 96)
    return amx_matmul(request, m, spec.steps);

  if (arithmetic == Arithmetic::plain && m.batches == 1 && !m.transpose_a &&
      PackedWeights::are_frozen(request, 1))
    return frozen_matmul(request, m, spec.steps);
  if (arithmetic != Arithmetic::bf16 && spec.steps.empty() && !m.transpose_b &&
      m.depth * m.columns <= kFirstLevelFloats / 2 && !m.transpose_a)
    return narrow_matmul(m);

  // With many terms for few columns, each job takes a part of the depth, and the parts' sums are added in
  // order.
  const bool is_deep = spec.steps.empty() && m.batches == 1 && !m.transpose_a &&
                       m.depth >= 8 * std::max<int64_t>(m.columns, 128);
  const Partition depths = Partition::into(m.depth, is_deep ? 4 : 1, 16);
  const int64_t products = m.batches * depths.count();
  const auto blocks = blocks_for_threads(m.rows, m.columns, ceil_div(request.threads, products));
  const Partition down = blocks.first;
  const Partition across = blocks.second;
  const int64_t scratch = LargeProduct::scratch_floats(arithmetic);
  const int64_t all_scratch = request.threads * scratch;
  const int64_t result_floats = is_deep ? whole_lines(m.rows * m.columns) : m.rows * m.columns;
  const auto run = [=](const Buffers& buffers) {
    const Epilogue epilogue = epilogue_of(spec.steps, buffers);
    float* const results = is_deep ? buffers.workspace + all_scratch : buffers.outputs[0];
    buffers.pool.for_each(products * down.count() * across.count(), [&](int64_t job, int thread) {
      const int64_t product = job / across.count() / down.count();
      const int64_t batch = product / depths.count();
      const int64_t i = job / across.count() % down.count();
      const int64_t j = job % across.count();
      const int64_t k = product % depths.count();
      const float* a = buffers.inputs[0] + batch * m.rows * m.depth + depths.begin(k) * m.a_depth();
      const float* b = buffers.inputs[1] + batch * m.depth * m.columns + depths.begin(k) * m.b_depth();
      const int64_t corner = product * result_floats + down.begin(i) * m.columns + across.begin(j);
      multiply({down.length(i), across.length(j), depths.length(k), a + down.begin(i) * m.a_row(), m.a_row(),
                m.a_depth(), b + across.begin(j) * m.b_column(), m.b_depth(), m.b_column(), results + corner,
                m.columns, arithmetic, false, epilogue.from(corner, across.begin(j))},
               buffers.workspace + thread * scratch);
    });
    if (is_deep) add_up(results, products, m.rows * m.columns, buffers.outputs[0], buffers.pool);
  };
  return {name_of(arithmetic), all_scratch + (is_deep ? products * result_floats : 0), run};
}

}  // namespace gradus::cpu
