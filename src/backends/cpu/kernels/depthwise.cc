#include <algorithm>
#include <array>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"
#include "ops/primitives.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/depthwise.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

// Lanes are channels. A run of pixels of one row stays in registers while the other image's rows stream by,
// so each load serves every tap that meets it. Column j of y meets column j * kStride + tap of the padded x.

enum class Result : uint8_t { y, dx, dw };

/// Some neighbouring pixels of a row, of which those outside the image are left out.
struct Run {
  Run(const Shape& image, int64_t first, int64_t count)
      : offset(first * image[3]),
        step(image[3]),
        inside((1U << std::clamp<int64_t>(image[2] - first, 0, count)) -
               (1U << std::clamp<int64_t>(-first, 0, count))) {}

  /// Calls visit(number, offset) for those inside, in a row that starts at `row`.
  template <int kCount, class Visit>
  HWY_INLINE void for_each(int64_t row, Visit visit) const {
    int64_t at = row + offset;
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i, at += step) {
      if (HWY_LIKELY((inside >> i & 1) != 0)) visit(i, at);
    }
  }

  int64_t offset, step;
  uint32_t inside;
};

/// A row of the streamed image that meets the held one, and the filter's row between them, as offsets.
struct RowPair {
  int64_t row, taps;
};

/// The held run is of x for Result::dx, and else of y.
template <Result kResult, int kTaps, int kStride>
struct RowKernel {
  static constexpr bool kHoldsX = kResult == Result::dx;
  static constexpr int kHeld = kHoldsX && kStride == 2 ? 8 : 7;
  /// How many columns of y before the run's own reach into a run of x.
  static constexpr int kLead = (kTaps - 1) / kStride;
  static constexpr int kStreamed = kHoldsX ? kLead + kHeld / kStride : (kHeld - 1) * kStride + kTaps;

  static constexpr int tap_between(int held, int streamed) {
    return kHoldsX ? held - (streamed - kLead) * kStride : streamed - held * kStride;
  }

  template <class Lanes>
  static HWY_INLINE void meet(float* held_row, const float* streamed_image, float* filter, const Run& held,
                              const Run& streamed, std::span<const RowPair> row_pairs, Lanes lanes) {
    Vector pixels[kHeld] = {};
    if (kResult == Result::dw)
      held.for_each<kHeld>(0, [&](int i, int64_t at) { pixels[i] = lanes.load(held_row + at); });
    for (const RowPair& row_pair : row_pairs) {
      Vector taps[kTaps] = {};
      float* const first_tap = filter + row_pair.taps;
#pragma GCC unroll 8
      for (int tap = 0; tap < kTaps && kResult != Result::dw; ++tap)
        taps[tap] = lanes.load(first_tap + tap * held.step);
      streamed.for_each<kStreamed>(row_pair.row, [&](int j, int64_t at) {
        const Vector value = lanes.load(streamed_image + at);
#pragma GCC unroll 8
        for (int i = 0; i < kHeld; ++i) {
          const int tap = tap_between(i, j);
          if (tap < 0 || tap >= kTaps) continue;
          if (kResult == Result::dw) taps[tap] = hn::MulAdd(value, pixels[i], taps[tap]);
          if (kResult != Result::dw) pixels[i] = hn::MulAdd(value, taps[tap], pixels[i]);
        }
      });
#pragma GCC unroll 8
      for (int tap = 0; tap < kTaps && kResult == Result::dw; ++tap) {
        float* sum = first_tap + tap * held.step;
        lanes.store(lanes.load(sum) + taps[tap], sum);
      }
    }
    if (kResult != Result::dw)
      held.for_each<kHeld>(0, [&](int i, int64_t at) { lanes.store(pixels[i], held_row + at); });
  }

  static HWY_NOINLINE HWY_FLATTEN void run(const Convolution& conv, float* held_row,
                                           const float* streamed_image, float* filter,
                                           std::span<const RowPair> row_pairs) {
    const int64_t padding = conv.window.padding.before.width;
    const Shape& held_shape = kHoldsX ? conv.x : conv.y;
    for (int64_t first = kHoldsX ? -(padding % kStride) : 0; first < held_shape[2]; first += kHeld) {
      const Run held(held_shape, first, kHeld);
      const Run streamed = kHoldsX ? Run(conv.y, (first + padding) / kStride - kLead, kStreamed)
                                   : Run(conv.x, first * kStride - padding, kStreamed);
      for_each_vector(held.step, [&](int64_t c, auto lanes) {
        if (kResult != Result::dw) {
#pragma GCC unroll 4
          for (int64_t ahead = 0; ahead < kHeld * kLanes; ahead += 16)
            __builtin_prefetch(held_row + (held.offset + kHeld * (held.step + c) + ahead), 1);
        }
        meet(held_row + c, streamed_image + c, filter + c, held, streamed, row_pairs, lanes);
      });
    }
  }
};

template <Result kResult>
auto row_kernel(const Convolution& conv) {
  constexpr std::array kKernels{RowKernel<kResult, 3, 1>::run, RowKernel<kResult, 3, 2>::run,
                                RowKernel<kResult, 5, 1>::run, RowKernel<kResult, 5, 2>::run,
                                RowKernel<kResult, 7, 1>::run, RowKernel<kResult, 7, 2>::run};
  return kKernels[conv.w[1] - 3 + conv.window.stride.width - 1];
}

/// Takes the held image's rows from `begin` to `end`, counted through the batch.
template <Result kResult>
void run_rows(const Convolution& conv, int64_t begin, int64_t end, float* held, const float* streamed,
              float* filter) {
  const Shape& ours = kResult == Result::dx ? conv.x : conv.y;
  const Shape& theirs = kResult == Result::dx ? conv.y : conv.x;
  const int64_t stride = conv.window.stride.height;
  for (int64_t line = begin; line < end; ++line) {
    std::array<RowPair, kTallestDepthwise> row_pairs;
    size_t count = 0;
    for (int64_t tap = 0; tap < conv.w[0]; ++tap) {
      int64_t row = conv.window.input_row(line % ours[1], tap);
      if (kResult == Result::dx) {
        const int64_t reach = line % ours[1] - conv.window.input_row(0, tap);
        row = reach % stride == 0 ? reach / stride : -1;
      }
      if (row < 0 || row >= theirs[1]) continue;
      row_pairs[count++] = {(line / ours[1] * theirs[1] + row) * theirs[2] * theirs[3],
                            tap * conv.w[1] * conv.w[3]};
    }
    row_kernel<kResult>(conv)(conv, held + line * ours[2] * ours[3], streamed, filter,
                              {row_pairs.data(), count});
  }
}

template <Result kResult>
Kernel convolve(const Convolution& conv) {
  const Shape result = kResult == Result::dx ? conv.x : conv.y;
  return {.method = "depthwise", .run = [=](const Buffers& buffers) {
            buffers.pool.for_ranges(result[0] * result[1], grain_for(result[2] * result[3]),
                                    [&](int64_t begin, int64_t end, int) {
                                      run_rows<kResult>(conv, begin, end, buffers.outputs[0],
                                                        buffers.inputs[0], buffers.inputs[1]);
                                    });
          }};
}

/// Each share of the rows has a sum of its own.
Kernel weight_gradient(const Convolution& conv, int threads) {
  const Partition shares = Partition::into(conv.y[0] * conv.y[1], threads);
  const int64_t size = element_count(conv.w);
  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(shares.count(), [&](int64_t share, int) {
      float* sum = buffers.workspace + share * whole_lines(size);
      std::fill_n(sum, size, 0.0F);
      run_rows<Result::dw>(conv, shares.begin(share), shares.end(share), buffers.inputs[1], buffers.inputs[0],
                           sum);
    });
    add_up(buffers.workspace, shares.count(), size, buffers.outputs[0], buffers.pool);
  };
  return {"depthwise", shares.count() * whole_lines(size), run};
}

}  // namespace

Kernel make_depthwise(const KernelRequest& request) {
  const Convolution conv = convolution_of(request);
  if (request.node().op == &kConvWeightGradient) return weight_gradient(conv, request.threads);
  return request.node().op == &kConv ? convolve<Result::y>(conv) : convolve<Result::dx>(conv);
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(make_depthwise);
Kernel depthwise_kernel(const KernelRequest& request) {
  return HWY_DYNAMIC_DISPATCH(make_depthwise)(request);
}

bool suits_depthwise(const Convolution& conv) {
  return conv.groups > 1 && conv.groups == conv.x[3] && conv.groups == conv.y[3] &&
         conv.w[0] <= kTallestDepthwise && (conv.w[1] == 3 || conv.w[1] == 5 || conv.w[1] == 7) &&
         conv.window.stride.width <= 2 && conv.window.dilation.width == 1;
}

}  // namespace gradus::cpu
#endif
