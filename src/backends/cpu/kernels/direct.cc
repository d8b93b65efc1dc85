#include <fmt/format.h>

#include <algorithm>

#include "backends/cpu/kernels/correlation.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/large_product.h"
#include "backends/cpu/limits.h"
#include "backends/cpu/packed_weights.h"
#include "ops/primitives.h"

// With one row for each window and one column for each tap and channel, the images are a matrix P that is
// never written out: a Product reads it through two lists of offsets. Then y = P w and dw = P^T dy.
namespace gradus::cpu {
namespace {

/// So many windows make a pass over large filters worth its while.
constexpr int64_t kWindowsAPass = 1024;

/// About as many windows as keep a block's inputs and outputs in the second-level cache.
int64_t windows_in_cache(const Convolution& conv) {
  return std::clamp<int64_t>(second_level_floats() / 4 / (conv.x[3] + conv.y[3]), 96, 1024);
}

Kernel correlate(const Convolution& conv, bool backward, const KernelRequest& request) {
  const int threads = request.threads;
  const Correlation plan(conv, backward);
  const int64_t outputs = plan.result[3];
  const Partition blocks = plan.blocks(windows_in_cache(conv), threads);
  const Partition channels = channels_to_fill(outputs, blocks.count(), threads);
  // The filters of all phases are packed one under the other. Backward, each tap's matrix is transposed.
  const Panels filters(conv.w[0] * conv.w[1] * plan.channels_a_tap, outputs);

  const int64_t scratch_floats = plan.scratch_floats(blocks.size);
  const PackedWeights packed(
      request, 1, "direct", filters.size, [=](const float* weights, float* panels, ThreadPool& pool) {
        pool.for_ranges(
            outputs, filters.width * grain_for(filters.panel), [&](int64_t begin, int64_t end, int) {
              float* to = panels + filters.offset(0, begin);
              for (const Correlation::Phase& phase : plan.phases) {
                for (const int64_t tap : phase.taps) {
                  const int64_t column = backward ? plan.channels_a_tap : 1;
                  filters.pack(weights + tap * plan.channels_a_tap * outputs + begin * column,
                               backward ? 1 : outputs, column, plan.channels_a_tap, end - begin, to);
                  to += plan.channels_a_tap * filters.width;
                }
              }
            });
      });

  const auto run = [=](const Buffers& buffers) {
    packed.pack(buffers, buffers.workspace);
    buffers.pool.for_each(blocks.count() * channels.count(), [&](int64_t job, int thread) {
      const int64_t block = job / channels.count();
      const int64_t first = channels.begin(job % channels.count());
      const auto scratch = plan.scratch_at(
          buffers.workspace + packed.workspace_floats() + thread * scratch_floats, blocks.size);
      const float* source = plan.windows.stage(buffers.inputs[0], blocks.begin(block), blocks.end(block),
                                               scratch.rows, scratch.corners);
      const float* filter = packed.data(buffers.workspace) + filters.offset(0, first);
      for (const Correlation::Phase& phase : plan.phases) {
        multiply({plan.list_windows(phase, blocks.begin(block), blocks.end(block), scratch),
                  channels.length(job % channels.count()), std::ssize(phase.depths), source, scratch.sources,
                  phase.depths.data(), filter, filters.panel, filters.width, buffers.outputs[0] + first,
                  scratch.targets});
        filter += std::ssize(phase.depths) * filters.width;
      }
    });
  };
  return {"direct", packed.workspace_floats() + threads * scratch_floats, run};
}

/// For filters that outgrow the cache: each job reads its part of them once, straight from where they lie.
Kernel correlate_wide(const Convolution& conv, bool backward, Arithmetic arithmetic, int threads) {
  const Correlation plan(conv, backward, false);
  const int64_t inputs = plan.channels_a_tap;
  const int64_t outputs = plan.result[3];
  const Partition channels =
      blocks_for_threads(plan.windows.lines() * plan.columns.windows.count, outputs, threads).second;
  const Partition blocks = plan.blocks(kWindowsAPass, static_cast<int>(ceil_div(threads, channels.count())));
  const int64_t chunk_floats = LargeProduct::scratch_floats(arithmetic);
  const int64_t scratch_floats = chunk_floats + plan.scratch_floats(blocks.size);

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(blocks.count() * channels.count(), [&](int64_t job, int thread) {
      const int64_t block = job % blocks.count();
      const int64_t first = channels.begin(job / blocks.count());
      const int64_t width = channels.length(job / blocks.count());
      float* chunks = buffers.workspace + thread * scratch_floats;
      const auto scratch = plan.scratch_at(chunks + chunk_floats, blocks.size);
      const float* source = plan.windows.stage(buffers.inputs[0], blocks.begin(block), blocks.end(block),
                                               scratch.rows, scratch.corners);
      const int64_t column = backward ? inputs : 1;
      float* result = buffers.outputs[0] + first;
      for (const Correlation::Phase& phase : plan.phases) {
        const int64_t windows = plan.list_windows(phase, blocks.begin(block), blocks.end(block), scratch);
        for (int64_t i = 0; i < windows && phase.taps.empty(); ++i)
          std::fill_n(result + scratch.targets[i], width, 0);
        for (int64_t i = 0; i < std::ssize(phase.taps) && windows > 0; ++i) {
          multiply({windows, width, inputs, source + phase.depths[i * inputs], scratch.sources, 1,
                    buffers.inputs[1] + phase.taps[i] * inputs * outputs + first * column,
                    backward ? 1 : outputs, column, result, scratch.targets, arithmetic, i > 0},
                   chunks);
        }
      }
    });
  };
  return {fmt::format("direct, {}", name_of(arithmetic)), threads * scratch_floats, run};
}

/// For the same filters. Each job has a part of the gradient to itself.
Kernel wide_weight_gradient(const Convolution& conv, Arithmetic arithmetic, int threads) {
  const Correlation plan(conv, false, false);
  const int64_t outputs = conv.y[3];
  const auto cut = blocks_for_threads(std::ssize(plan.phases[0].depths), outputs, threads);
  const Partition rows = cut.first;
  const Partition channels = cut.second;
  const Partition blocks = plan.blocks(kWindowsAPass, 1);
  const int64_t chunk_floats = LargeProduct::scratch_floats(arithmetic);
  const int64_t scratch_floats = chunk_floats + plan.scratch_floats(blocks.size);

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(rows.count() * channels.count(), [&](int64_t job, int thread) {
      const int64_t i = job / channels.count();
      const int64_t j = job % channels.count();
      float* chunks = buffers.workspace + thread * scratch_floats;
      const auto scratch = plan.scratch_at(chunks + chunk_floats, blocks.size);
      for (int64_t block = 0; block < blocks.count(); ++block) {
        const float* x = plan.windows.stage(buffers.inputs[0], blocks.begin(block), blocks.end(block),
                                            scratch.rows, scratch.corners);
        const int64_t pixels =
            plan.list_windows(plan.phases[0], blocks.begin(block), blocks.end(block), scratch);
        multiply({rows.length(i), channels.length(j), pixels, x, plan.phases[0].depths.data() + rows.begin(i),
                  scratch.sources, buffers.inputs[1] + scratch.targets[0] + channels.begin(j), outputs, 1,
                  buffers.outputs[0] + rows.begin(i) * outputs + channels.begin(j), outputs, arithmetic,
                  block > 0},
                 chunks);
      }
    });
  };
  return {fmt::format("direct, {}", name_of(arithmetic)), threads * scratch_floats, run};
}

Kernel weight_gradient(const Convolution& conv, int threads) {
  const Correlation plan(conv, false);
  const int64_t rows = std::ssize(plan.phases[0].depths);
  const int64_t outputs = conv.y[3];
  const Partition blocks = plan.blocks(std::min<int64_t>(windows_in_cache(conv), 128), threads);
  const SumPartition cut(rows, outputs, blocks.count(), threads);
  // A wide dy is packed if it is read many times.
  const bool packs = outputs > 4 * panel_width() && rows > 32;
  const Panels packed(packs ? blocks.size * conv.y[2] : 0, cut.channels.size);
  const int64_t sum_floats = whole_lines(rows * outputs);
  const int64_t scratch_floats = whole_lines(packed.size) + plan.scratch_floats(blocks.size);
  const int64_t all_scratch = threads * scratch_floats;

  const auto run = [=](const Buffers& buffers) {
    float* sums = cut.shares.count() == 1 ? buffers.outputs[0] : buffers.workspace + all_scratch;
    buffers.pool.for_each(cut.jobs(), [&](int64_t job, int thread) {
      const int64_t share = job / cut.channels.count();
      const int64_t first = cut.channels.begin(job % cut.channels.count());
      const int64_t width = cut.channels.length(job % cut.channels.count());
      float* panels = buffers.workspace + thread * scratch_floats;
      const auto scratch = plan.scratch_at(panels + whole_lines(packed.size), blocks.size);
      for (int64_t block = cut.shares.begin(share); block < cut.shares.end(share); ++block) {
        const float* x = plan.windows.stage(buffers.inputs[0], blocks.begin(block), blocks.end(block),
                                            scratch.rows, scratch.corners);
        const int64_t pixels =
            plan.list_windows(plan.phases[0], blocks.begin(block), blocks.end(block), scratch);
        const float* dy = buffers.inputs[1] + scratch.targets[0] + first;
        if (packs) packed.pack(dy, outputs, 1, pixels, width, panels);
        multiply({rows, width, pixels, x, plan.phases[0].depths.data(), scratch.sources, packs ? panels : dy,
                  packs ? packed.panel : panel_width(), packs ? packed.width : outputs,
                  sums + share * sum_floats + first, outputs, block > cut.shares.begin(share)});
      }
    });
    if (cut.shares.count() > 1)
      add_up(sums, cut.shares.count(), rows * outputs, buffers.outputs[0], buffers.pool);
  };
  return {"direct", all_scratch + (cut.shares.count() == 1 ? 0 : cut.shares.count() * sum_floats), run};
}

}  // namespace

Kernel direct_kernel(const KernelRequest& request) {
  const Convolution conv = convolution_of(request);
  const OpDef* op = request.node().op;
  const Arithmetic arithmetic =
      arithmetic_for(request.node().hints, element_count(conv.y) / conv.y[3], conv.x[3], conv.y[3]);
  const bool packs_cheaply =
      element_count(conv.w) <= second_level_floats() * 3 / 4 || PackedWeights::are_frozen(request, 1);
  const bool is_wide =
      arithmetic != Arithmetic::plain || (std::min(conv.x[3], conv.y[3]) >= 64 && !packs_cheaply);
  if (op == &kConvWeightGradient)
    return is_wide ? wide_weight_gradient(conv, arithmetic, request.threads)
                   : weight_gradient(conv, request.threads);
  const bool backward = op == &kConvInputGradient;
  return is_wide ? correlate_wide(conv, backward, arithmetic, request.threads)
                 : correlate(conv, backward, request);
}

}  // namespace gradus::cpu
