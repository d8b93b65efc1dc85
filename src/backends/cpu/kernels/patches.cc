#include <algorithm>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/product.h"
#include "ops/primitives.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/patches.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

/// The windows of a block of output pixels are the rows of a matrix P, made while it is needed and small
/// enough to stay in cache. Then y = P w, dw = P^T dy, and dy w^T is added back to where P came from.
class Patches {
 public:
  explicit Patches(const Convolution& conv)
      : conv_(conv),
        channels_(conv.x[3]),
        outputs_(conv.y[3]),
        depth_(conv.w[0] * conv.w[1] * conv.w[2]),
        pixels_(conv.y[0] * conv.y[1] * conv.y[2]),
        block_(round_up(std::clamp<int64_t>(kJobElements / (depth_ + outputs_), 48, 192), kProductRows)),
        scratch_floats_(whole_lines(block_ * depth_ + kLanes)) {}

  Kernel forward(int threads) const {
    const Panels panels(depth_, outputs_);
    const auto run = [*this, panels](const Buffers& buffers) {
      pack(buffers, panels, false);
      buffers.pool.for_ranges(pixels_, block_, [&](int64_t begin, int64_t end, int thread) {
        float* patches = buffers.workspace + whole_lines(panels.size) + thread * scratch_floats_;
        gather(buffers.inputs[0], begin, end, patches);
        multiply({end - begin, outputs_, depth_, patches, depth_, 1, buffers.workspace, panels.panel,
                  panels.width, buffers.outputs[0] + begin * outputs_, outputs_});
      });
    };
    return {"conv2d patches", whole_lines(panels.size) + threads * scratch_floats_, run};
  }

  /// Windows overlap, so a job owns whole images.
  Kernel input_gradient(int threads) const {
    const Panels panels(outputs_, depth_);
    const auto run = [*this, panels](const Buffers& buffers) {
      pack(buffers, panels, true);
      const int64_t area = conv_.y[1] * conv_.y[2];
      const int64_t image = conv_.x[1] * conv_.x[2] * channels_;
      buffers.pool.for_ranges(
          conv_.y[0], ceil_div(block_, area), [&](int64_t first, int64_t last, int thread) {
            float* patches = buffers.workspace + whole_lines(panels.size) + thread * scratch_floats_;
            std::fill_n(buffers.outputs[0] + first * image, (last - first) * image, 0.0F);
            for (int64_t begin = first * area; begin < last * area; begin += block_) {
              const int64_t end = std::min(begin + block_, last * area);
              multiply({end - begin, depth_, outputs_, buffers.inputs[0] + begin * outputs_, outputs_, 1,
                        buffers.workspace, panels.panel, panels.width, patches, depth_});
              scatter(patches, begin, end, buffers.outputs[0]);
            }
          });
    };
    return {"conv2d_input_gradient patches", whole_lines(panels.size) + threads * scratch_floats_, run};
  }

  /// Each share of the pixels has a sum of its own, and the sums are added in order.
  Kernel weight_gradient(int threads) const {
    const int64_t blocks = ceil_div(pixels_, block_);
    const int64_t shares = std::min<int64_t>(threads, blocks);
    const int64_t weights = depth_ * outputs_;
    const int64_t share_floats = whole_lines(weights) + scratch_floats_;
    const auto run = [=, *this](const Buffers& buffers) {
      const auto sum_of = [&](int64_t share) {
        return share == 0 ? buffers.outputs[0] : buffers.workspace + share * share_floats;
      };
      buffers.pool.for_each(shares, [&](int64_t share, int) {
        float* patches = buffers.workspace + share * share_floats + whole_lines(weights);
        const int64_t first = blocks * share / shares * block_;
        const int64_t last = std::min(pixels_, blocks * (share + 1) / shares * block_);
        for (int64_t begin = first; begin < last; begin += block_) {
          const int64_t end = std::min(begin + block_, last);
          gather(buffers.inputs[0], begin, end, patches);
          multiply({depth_, outputs_, end - begin, patches, 1, depth_, buffers.inputs[1] + begin * outputs_,
                    panel_width(), outputs_, sum_of(share), outputs_, begin > first});
        }
      });
      buffers.pool.for_ranges(weights, kJobElements, [&](int64_t begin, int64_t end, int) {
        for (int64_t share = 1; share < shares; ++share)
          add_row(sum_of(share) + begin, sum_of(0) + begin, end - begin);
      });
    };
    return {"conv2d_weight_gradient patches", shares * share_floats, run};
  }

 private:
  /// Lays w, or its transpose, into panels at the start of the workspace.
  void pack(const Buffers& buffers, const Panels& panels, bool transposed) const {
    buffers.pool.for_ranges(transposed ? depth_ : outputs_, panels.width * grain_for(panels.panel),
                            [&](int64_t begin, int64_t end, int) {
                              panels.pack(buffers.inputs[1], transposed ? 1 : outputs_,
                                          transposed ? outputs_ : 1, begin, end, buffers.workspace);
                            });
  }

  /// Cuts rows `begin` to `end` of P into runs, and calls inside(offset in x, offset in P, count) or, for
  /// padding, outside(offset in P, count), in the order of P.
  template <class Inside, class Outside>
  HWY_INLINE void for_each_run(int64_t begin, int64_t end, Inside inside, Outside outside) const {
    const Window window = conv_.window;
    const int64_t height = conv_.x[1];
    const int64_t width = conv_.x[2];
    const int64_t channels = channels_;
    const int64_t span = window.kernel.width * channels;
    int64_t at = 0;
    for (int64_t pixel = begin; pixel < end;) {
      const int64_t line = pixel / conv_.y[2];
      const int64_t image_row = line / conv_.y[1] * height;
      const int64_t top = window.input_row(line % conv_.y[1], 0);
      int64_t left = window.input_column(pixel % conv_.y[2], 0);
      for (const int64_t stop = std::min(end, (line + 1) * conv_.y[2]); pixel < stop;
           ++pixel, left += window.stride.width) {
        const bool one_run = window.dilation.width == 1 && left >= 0 && left + window.kernel.width <= width;
        for (int64_t i = 0, row = top; i < window.kernel.height;
             ++i, row += window.dilation.height, at += span) {
          const int64_t start = ((image_row + row) * width + left) * channels;
          if (row < 0 || row >= height) {
            outside(at, span);
          } else if (one_run) {
            inside(start, at, span);
          } else {
            for (int64_t j = 0, step = 0; j < span; j += channels, step += window.dilation.width) {
              if (left + step >= 0 && left + step < width) {
                inside(start + step * channels, at + j, channels);
              } else {
                outside(at + j, channels);
              }
            }
          }
        }
      }
    }
  }

  /// Stores whole vectors: what spills over a run is overwritten by the next.
  HWY_NOINLINE void gather(const float* x, int64_t begin, int64_t end, float* patches) const {
    for_each_run(
        begin, end,
        [=](int64_t from, int64_t to, int64_t count) {
          for_each_vector(count,
                          [=](int64_t i, auto lanes) { store(lanes.load(x + from + i), patches + to + i); });
        },
        [=](int64_t to, int64_t count) {
          for (int64_t i = 0; i < count; i += kLanes) store(zero(), patches + to + i);
        });
  }

  HWY_NOINLINE void scatter(const float* patches, int64_t begin, int64_t end, float* x) const {
    for_each_run(
        begin, end, [=](int64_t to, int64_t from, int64_t count) { add_row(patches + from, x + to, count); },
        [](int64_t, int64_t) {});
  }

  Convolution conv_;
  int64_t channels_, outputs_, depth_, pixels_, block_, scratch_floats_;
};

}  // namespace

Kernel make_patches(const KernelRequest& request) {
  const Patches patches(convolution_of(request));
  if (request.node().op == &kConv) return patches.forward(request.threads);
  if (request.node().op == &kConvInputGradient) return patches.input_gradient(request.threads);
  return patches.weight_gradient(request.threads);
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(make_patches);
Kernel patches_kernel(const KernelRequest& request) { return HWY_DYNAMIC_DISPATCH(make_patches)(request); }

}  // namespace gradus::cpu
#endif
