#include <fmt/format.h>

#include <algorithm>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/limits.h"
#include "backends/cpu/packed_weights.h"
#include "backends/cpu/winograd/wide.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

/// Blocks of tiles that fit in cache. Where the filters alone do not, blocks are as long as makes each pass
/// over the filters worth its while.
Partition blocks_of(const Tiled& a, const Tiled& b, int64_t least, int threads) {
  const int64_t points = a.grid.points();
  if (points * a.shape[3] * b.shape[3] > 4 * block_floats()) least *= 4;
  const int64_t fitting = std::max(least, block_floats() / (points * (a.shape[3] + b.shape[3])));
  return Partition::up_to(a.grid.tiles(), fitting / kProductRows * kProductRows, kProductRows, threads);
}

Kernel convolve_tiles(const Transforms& transforms, const Convolution& conv, const KernelRequest& request) {
  const bool backward = request.node().op == &kConvInputGradient;
  const int threads = request.threads;
  const Size2d padding = conv.window.padding.before;
  const int64_t reach = transforms.taps - 1;
  const Shape& result = backward ? conv.x : conv.y;
  const Grid grid = transforms.grid(result);
  const Tiled from = backward ? Tiled{grid, conv.y, {reach - padding.height, reach - padding.width}}
                              : Tiled{grid, conv.x, padding};
  const Tiled to{grid, result};
  if (is_wide(from, to)) return wide_winograd(transforms, from, to, backward, threads);
  const int64_t points = grid.points();
  const int64_t lanes = vector_lanes();
  const int64_t inputs = from.shape[3];
  const int64_t outputs = to.shape[3];
  const Partition blocks = blocks_of(from, to, 24, threads);
  const Partition channels = channels_to_fill(outputs, blocks.count(), threads);
  const Spectrum in(points, blocks.size, inputs);
  const Spectrum out(points, blocks.size, channels.size);
  const Panels panels(inputs, round_up(outputs, lanes));
  const Spectrum filters(points, 1, panels.size);
  const PackedWeights packed(
      request, 1, fmt::format("Winograd {}", grid.side), filters.size,
      [=](const float* weights, float* spectrum, ThreadPool& pool) {
        pool.for_ranges(
            inputs, round_up(grain_for(points * outputs), 16), [&](int64_t begin, int64_t end, int) {
              transforms.from_filters(weights, {inputs, outputs, backward, begin, end - begin, 0, outputs},
                                      panels, filters.point, spectrum + panels.offset(begin, 0));
            });
      });

  const auto run = [=](const Buffers& buffers) {
    packed.pack(buffers, buffers.workspace);
    buffers.pool.for_each(blocks.count() * channels.count(), [&](int64_t job, int thread) {
      const int64_t block = job / channels.count();
      const int64_t begin = blocks.begin(block);
      const int64_t end = blocks.end(block);
      const int64_t first = channels.begin(job % channels.count());
      const int64_t width = channels.length(job % channels.count());
      float* x = buffers.workspace + packed.workspace_floats() + thread * (in.size + out.size);
      float* y = x + in.size;
      const float* w = packed.data(buffers.workspace) + panels.offset(0, first);
      transforms.from_input(buffers.inputs[0], {from, begin, end, inputs, in}, x);
      std::array ahead{from.prefetcher(buffers.inputs[0], end, blocks.end(block + 1)),
                       to.prefetcher(buffers.outputs[0], begin, end)};
      const Grid::Rows rows = grid.rows(begin, end);
      Product product{0, round_up(width, lanes), inputs,       x, in.row, 1,
                      w, panels.panel,           panels.width, y, out.row};
      for (int64_t p = 0; p < points; ++p) {
        fetch_some(ahead);
        product.rows = grid.at_point(rows, p);
        multiply(product);
        product.a += in.point;
        product.b += filters.point;
        product.c += out.point;
      }
      transforms.to_output(y, {to, begin, end, width, out}, buffers.outputs[0] + first);
    });
  };
  return {fmt::format("Winograd {0} x {0}", grid.side),
          packed.workspace_floats() + threads * (in.size + out.size), run};
}

/// Each share of the tiles has a sum of its own, and the sums are added in order.
Kernel weight_gradient_of_tiles(const Transforms& transforms, const Convolution& conv, int threads) {
  const Grid grid = transforms.grid(conv.y);
  const Tiled from{grid, conv.x, conv.window.padding.before};
  const Tiled to{grid, conv.y};
  if (is_wide(from, to)) return wide_winograd_weight_gradient(transforms, from, to, threads);
  const int64_t points = grid.points();
  const int64_t lanes = vector_lanes();
  const int64_t inputs = conv.x[3];
  const int64_t outputs = conv.y[3];
  const Partition blocks = blocks_of(from, to, 48, threads);
  const SumPartition cut(points * inputs, outputs, blocks.count(), threads);
  const Spectrum in(points, blocks.size, inputs);
  const Spectrum out(points, blocks.size, cut.channels.size);
  const Spectrum sums(points, inputs, outputs);
  const int64_t shares = cut.shares.count();

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(cut.jobs(), [&](int64_t job, int thread) {
      const int64_t share = job / cut.channels.count();
      const int64_t first = cut.channels.begin(job % cut.channels.count());
      const int64_t width = cut.channels.length(job % cut.channels.count());
      float* x = buffers.workspace + shares * sums.size + thread * (in.size + out.size);
      float* dy = x + in.size;
      for (int64_t block = cut.shares.begin(share); block < cut.shares.end(share); ++block) {
        const int64_t begin = blocks.begin(block);
        const int64_t end = blocks.end(block);
        transforms.from_input(buffers.inputs[0], {from, begin, end, inputs, in}, x);
        transforms.from_output_gradient(buffers.inputs[1] + first, {to, begin, end, width, out}, dy);
        std::array ahead{from.prefetcher(buffers.inputs[0], end, blocks.end(block + 1)),
                         to.prefetcher(buffers.inputs[1], end, blocks.end(block + 1))};
        const Grid::Rows rows = grid.rows(begin, end);
        Product product{inputs,   round_up(width, lanes),
                        0,        x,
                        1,        in.row,
                        dy,       panel_width(),
                        out.row,  buffers.workspace + share * sums.size + first,
                        sums.row, block > cut.shares.begin(share)};
        for (int64_t p = 0; p < points; ++p) {
          fetch_some(ahead);
          product.depth = grid.at_point(rows, p);
          multiply(product);
          product.a += in.point;
          product.b += out.point;
          product.c += sums.point;
        }
      }
    });
    buffers.pool.for_ranges(inputs, grain_for(points * outputs), [&](int64_t begin, int64_t end, int) {
      transforms.to_filter_gradient(buffers.workspace + begin * sums.row, sums, shares,
                                    {inputs, outputs, false, begin, end - begin, 0, outputs},
                                    buffers.outputs[0]);
    });
  };
  return {fmt::format("Winograd {0} x {0}", grid.side), shares * sums.size + threads * (in.size + out.size),
          run};
}

}  // namespace

Kernel winograd_kernel(const KernelRequest& request) {
  const Node& node = request.node();
  const Convolution conv = convolution_of(request);
  const Transforms& transforms =
      node.op == &kConv && !node.hints.noise ? Transforms::small_tiles() : Transforms::large_tiles(conv.w[0]);
  if (node.op == &kConvWeightGradient) return weight_gradient_of_tiles(transforms, conv, request.threads);
  return convolve_tiles(transforms, conv, request);
}

bool suits_winograd(const Node& node, const Convolution& conv) {
  const Window& window = conv.window;
  const int64_t taps = conv.w[0];
  const bool has_tiles = node.op == &kConv && !node.hints.noise ? taps == 3 : taps >= 2 && taps <= 4;
  const bool applies =
      has_tiles && window.kernel == taps && window.stride == 1 && window.dilation == 1 && conv.groups == 1;
  // With few channels the transforms cost more than they save; on tiny images most of a tile is waste.
  return applies && std::min(conv.x[3], conv.y[3]) >= (taps == 2 ? 32 : 8) &&
         std::min(conv.y[1], conv.y[2]) >= 3;
}

}  // namespace gradus::cpu
