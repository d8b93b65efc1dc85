#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"
#include "ops/primitives.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/winograd.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/kernels/winograd_wide-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

// Images are split into tiles. A block of tiles is transformed into matrices of tiles by channels, one for
// each of 16 or 36 points; each is multiplied with that point's filters; and the products are transformed
// back, all while the block is in cache.

/// Blocks of tiles that fit in cache. Where the filters alone do not, blocks are as long as makes each pass
/// over the filters worth its while.
Partition blocks_of(const Tiled& a, const Tiled& b, int64_t least, int threads) {
  const int64_t points = (a.side + 2) * (a.side + 2);
  if (points * a.shape[3] * b.shape[3] > 4 * kBlockFloats) least *= 4;
  const int64_t fitting = std::max(least, kBlockFloats / (points * (a.shape[3] + b.shape[3])));
  return Partition::up_to(a.tiles(), fitting / kProductRows * kProductRows, kProductRows, threads);
}

template <class Input, class Filter, class Output>
Kernel convolve(const Convolution& conv, bool backward, int threads) {
  constexpr int64_t kSide = Output::kOut;
  constexpr int64_t kPoints = (kSide + 2) * (kSide + 2);
  const Size2d padding = conv.window.padding.before;
  const Shape& result = backward ? conv.x : conv.y;
  const Tiled from = backward ? tiled(conv.y, {2 - padding.height, 2 - padding.width}, result, kSide)
                              : tiled(conv.x, padding, result, kSide);
  const Tiled to = tiled(result, 0, result, kSide);
  if (is_wide(from, to)) return convolve_wide<Input, Filter, Output>(from, to, backward, threads);
  const int64_t inputs = from.shape[3];
  const int64_t outputs = to.shape[3];
  const Partition blocks = blocks_of(from, to, 24, threads);
  const Partition channels = channels_to_fill(outputs, blocks.count(), threads);
  const Spectrum in(kPoints, blocks.size, inputs);
  const Spectrum out(kPoints, blocks.size, channels.size);
  const Panels panels(inputs, round_up(outputs, kLanes));
  const Spectrum filters(kPoints, 1, panels.size);

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_ranges(
        inputs, round_up(grain_for(kPoints * outputs), 16), [&](int64_t begin, int64_t end, int) {
          filters_to_spectrum<Filter>(buffers.inputs[1],
                                      {inputs, outputs, backward, begin, end - begin, 0, outputs}, panels,
                                      filters.point, buffers.workspace + panels.offset(begin, 0));
        });
    buffers.pool.for_each(blocks.count() * channels.count(), [&](int64_t job, int thread) {
      const int64_t block = job / channels.count();
      const int64_t first = channels.begin(job % channels.count());
      const int64_t width = channels.length(job % channels.count());
      float* x = buffers.workspace + filters.size + thread * (in.size + out.size);
      float* y = x + in.size;
      from.to_spectrum<Input>(buffers.inputs[0], blocks.begin(block), blocks.end(block), inputs, in, x);
      std::array ahead{
          from.prefetcher(buffers.inputs[0], blocks.begin(block + 1), blocks.end(block + 1), kPoints),
          to.prefetcher(buffers.outputs[0], blocks.begin(block), blocks.end(block), kPoints)};
      for (int64_t p = 0; p < kPoints; ++p) {
        fetch_some(ahead);
        multiply({blocks.length(block), round_up(width, kLanes), inputs, x + p * in.point, in.row, 1,
                  buffers.workspace + p * filters.point + panels.offset(0, first), panels.panel, panels.width,
                  y + p * out.point, out.row});
      }
      to.from_spectrum<Output>(y, out, blocks.begin(block), blocks.end(block), width,
                               buffers.outputs[0] + first);
    });
  };
  return {fmt::format("Winograd {0} x {0}", kSide), filters.size + threads * (in.size + out.size), run};
}

/// Each share of the tiles has a sum of its own, and the sums are added in order.
Kernel weight_gradient(const Convolution& conv, int threads) {
  constexpr int64_t kPoints = 36;
  const Tiled from = tiled(conv.x, conv.window.padding.before, conv.y, 4);
  const Tiled to = tiled(conv.y, 0, conv.y, 4);
  if (is_wide(from, to)) return wide_weight_gradient(from, to, threads);
  const int64_t inputs = conv.x[3];
  const int64_t outputs = conv.y[3];
  const Partition blocks = blocks_of(from, to, 48, threads);
  const SumPartition cut(kPoints * inputs, outputs, blocks.count(), threads);
  const Spectrum in(kPoints, blocks.size, inputs);
  const Spectrum out(kPoints, blocks.size, cut.channels.size);
  const Spectrum sums(kPoints, inputs, outputs);
  const int64_t shares = cut.shares.count();

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(cut.jobs(), [&](int64_t job, int thread) {
      const int64_t share = job / cut.channels.count();
      const int64_t first = cut.channels.begin(job % cut.channels.count());
      const int64_t width = cut.channels.length(job % cut.channels.count());
      float* x = buffers.workspace + shares * sums.size + thread * (in.size + out.size);
      float* dy = x + in.size;
      for (int64_t block = cut.shares.begin(share); block < cut.shares.end(share); ++block) {
        from.to_spectrum<InputTransform>(buffers.inputs[0], blocks.begin(block), blocks.end(block), inputs,
                                         in, x);
        to.to_spectrum<OutputGradientTransform>(buffers.inputs[1] + first, blocks.begin(block),
                                                blocks.end(block), width, out, dy);
        std::array ahead{
            from.prefetcher(buffers.inputs[0], blocks.begin(block + 1), blocks.end(block + 1), kPoints),
            to.prefetcher(buffers.inputs[1], blocks.begin(block + 1), blocks.end(block + 1), kPoints)};
        for (int64_t p = 0; p < kPoints; ++p) {
          fetch_some(ahead);
          multiply({inputs, round_up(width, kLanes), blocks.length(block), x + p * in.point, 1, in.row,
                    dy + p * out.point, panel_width(), out.row,
                    buffers.workspace + share * sums.size + p * sums.point + first, sums.row,
                    block > cut.shares.begin(share)});
        }
      }
    });
    buffers.pool.for_ranges(inputs, grain_for(kPoints * outputs), [&](int64_t begin, int64_t end, int) {
      filters_from_spectrum(buffers.workspace + begin * sums.row, sums, shares,
                            {inputs, outputs, false, begin, end - begin, 0, outputs}, buffers.outputs[0]);
    });
  };
  return {"Winograd 4 x 4", shares * sums.size + threads * (in.size + out.size), run};
}

}  // namespace

Kernel make_winograd(const KernelRequest& request) {
  const OpDef* op = request.node().op;
  if (op == &kConvWeightGradient) return weight_gradient(convolution_of(request), request.threads);
  if (op == &kConvInputGradient || request.node().hints.noise)
    return convolve<InputTransform, FilterTransform, OutputTransform>(convolution_of(request), op != &kConv,
                                                                      request.threads);
  return convolve<TwoByTwo::Input, TwoByTwo::Filter, TwoByTwo::Output>(convolution_of(request), false,
                                                                       request.threads);
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(make_winograd);
Kernel winograd_kernel(const KernelRequest& request) { return HWY_DYNAMIC_DISPATCH(make_winograd)(request); }

bool suits_winograd(const Convolution& conv) {
  const Window& window = conv.window;
  const bool applies = window.kernel == 3 && window.stride == 1 && window.dilation == 1 && conv.groups == 1;
  // With few channels the transforms cost more than they save; on tiny images most of a tile is waste.
  return applies && std::min(conv.x[3], conv.y[3]) >= 8 && std::min(conv.y[1], conv.y[2]) >= 3;
}

}  // namespace gradus::cpu
#endif
