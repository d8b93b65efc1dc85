#include <algorithm>

#include "backends/cpu/kernels/kernels.h"
#include "ops/primitives.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/pooling.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

/// The part of a window that lies inside the large image, as offsets in floats from the tensor's start.
struct Patch {
  template <class Visit>
  HWY_INLINE void for_each(Visit visit) const {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) visit(first + i * row_stride + j * channels);
    }
  }
  int64_t first, rows, columns, row_stride, channels;
};

/// Where in the patch each lane of x is greatest, by the reference kernel's rule for ties and NaN.
template <class Lanes>
HWY_INLINE hn::Vec<Ints> winner(const Patch& patch, const float* x, Lanes lanes) {
  Vector best = lanes.load(x + patch.first);
  auto place = hn::Zero(kInts);
  patch.for_each([&](int64_t at) {
    const Vector value = lanes.load(x + at);
    const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
    best = hn::IfThenElse(wins, value, best);
    place = hn::IfThenElse(hn::RebindMask(kInts, wins),
                           hn::Set(kInts, static_cast<int32_t>(at - patch.first)), place);
  });
  return place;
}

HWY_INLINE hn::Mask<Floats> is_at(hn::Vec<Ints> place, int64_t offset) {
  return hn::RebindMask(kFloats, hn::Eq(place, hn::Set(kInts, static_cast<int32_t>(offset))));
}

/// A kernel that calls body(inputs, output, patch, offset in the small tensor, lanes) for each window and
/// each vector of channels. One that spreads adds to the large image; where windows overlap, a job then owns
/// a whole image.
template <class Body>
Kernel sliding(const KernelRequest& request, bool spreads, Body body) {
  const auto spec = request.node().attribute.get<PoolSpec>();
  const Window window{spec.kernel, spec.stride, spec.padding};
  const Shape large = spreads ? request.output() : request.input();
  const Shape small = spreads ? request.program.shape(request.step.inputs.back()) : request.output();
  const int64_t row_stride = large[2] * large[3];
  const bool overlaps = spreads && spec.kernel.height > spec.stride.height;

  const auto run = [=](const Buffers& buffers) {
    const int64_t grain = overlaps ? small[1] : grain_for(row_stride * spec.stride.height);
    buffers.pool.for_ranges(small[0] * small[1], grain, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t image = line / small[1] * large[1] * row_stride;
        const int64_t row = line % small[1];
        const auto inside = [&](int64_t at) { return std::clamp<int64_t>(at, 0, large[1]); };
        const int64_t top = inside(window.input_row(row, 0));
        const int64_t bottom = inside(window.input_row(row, spec.kernel.height));
        if (spreads) {  // Zeroes the rows that this line is the first to reach, and any that none reaches.
          const int64_t from = row == 0 ? 0 : inside(window.input_row(row - 1, spec.kernel.height));
          const int64_t to = row == small[1] - 1 ? large[1] : bottom;
          std::fill_n(buffers.outputs[0] + image + from * row_stride, (to - from) * row_stride, 0.0F);
        }
        for (int64_t column = 0; column < small[2]; ++column) {
          const int64_t left = std::max<int64_t>(window.input_column(column, 0), 0);
          const int64_t right = std::min(window.input_column(column, spec.kernel.width), large[2]);
          for_each_vector(large[3], [&](int64_t c, auto lanes) {
            const Patch patch{image + top * row_stride + left * large[3] + c, bottom - top, right - left,
                              row_stride, large[3]};
            body(buffers.inputs.data(), buffers.outputs[0], patch, (line * small[2] + column) * small[3] + c,
                 lanes);
          });
        }
      }
    });
  };
  return {.run = run};
}

}  // namespace

Kernel make_pooling(const KernelRequest& request) {
  const OpDef* op = request.node().op;
  const Size2d kernel = request.node().attribute.get<PoolSpec>().kernel;
  const float share = 1.0F / static_cast<float>(kernel.height * kernel.width);
  if (op == &kAvgPool) {
    return sliding(request, false,
                   [=](float* const* x, float* y, const Patch& patch, int64_t small, auto lanes) {
                     Vector total = zero();
                     patch.for_each([&](int64_t at) { total += lanes.load(x[0] + at); });
                     lanes.store(total * splat(share), y + small);
                   });
  }
  if (op == &kAvgUnpool) {
    return sliding(request, true,
                   [=](float* const* x, float* y, const Patch& patch, int64_t small, auto lanes) {
                     const Vector part = lanes.load(x[0] + small) * splat(share);
                     patch.for_each([&](int64_t at) { lanes.store(lanes.load(y + at) + part, y + at); });
                   });
  }
  if (op == &kPickAtMax) {
    return sliding(request, false,
                   [](float* const* x, float* y, const Patch& patch, int64_t small, auto lanes) {
                     const auto place = winner(patch, x[0], lanes);
                     Vector picked = zero();
                     patch.for_each([&](int64_t at) {
                       picked = hn::IfThenElse(is_at(place, at - patch.first), lanes.load(x[1] + at), picked);
                     });
                     lanes.store(picked, y + small);
                   });
  }
  return sliding(request, true, [](float* const* x, float* y, const Patch& patch, int64_t small, auto lanes) {
    const auto place = winner(patch, x[0], lanes);
    const Vector value = lanes.load(x[1] + small);
    patch.for_each([&](int64_t at) {
      lanes.store(lanes.load(y + at) + hn::IfThenElseZero(is_at(place, at - patch.first), value), y + at);
    });
  });
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(make_pooling);
Kernel pooling_kernel(const KernelRequest& request) { return HWY_DYNAMIC_DISPATCH(make_pooling)(request); }

}  // namespace gradus::cpu
#endif
