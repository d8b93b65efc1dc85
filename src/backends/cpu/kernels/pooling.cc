#include <algorithm>
#include <array>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/partition.h"
#include "ops/primitives.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/pooling.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/loop/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

/// The part of a window that lies inside the large image, as offsets in floats from the tensor's start.
struct Patch {
  template <class Visit>
  HWY_INLINE void for_rows(int64_t begin, int64_t end, Visit visit) const {
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t j = 0; j < columns; ++j) visit(first + i * row_stride + j * channels);
    }
  }
  template <class Visit>
  HWY_INLINE void for_each(Visit visit) const {
    for_rows(0, rows, visit);
  }
  /// Only in the rows that this job may write.
  template <class Visit>
  HWY_INLINE void for_each_own(Visit visit) const {
    for_rows(own_begin, own_end, visit);
  }

  int64_t first, rows, columns, row_stride, channels, own_begin, own_end;
};

/// A patch that is a whole square window, all of it in the job's own rows.
template <int kSide>
struct SquarePatch {
  template <class Visit>
  HWY_INLINE void for_each(Visit visit) const {
#pragma GCC unroll 9
    for (int tap = 0; tap < kSide * kSide; ++tap)
      visit(first + tap / kSide * row_stride + tap % kSide * channels);
  }
  template <class Visit>
  HWY_INLINE void for_each_own(Visit visit) const {
    for_each(visit);
  }

  int64_t first, row_stride, channels;
};

/// Where in the patch each lane of x is greatest, by the reference kernel's rule for ties and NaN.
template <class Lanes>
HWY_INLINE hn::Vec<Ints> winner(const auto& patch, const float* x, Lanes lanes) {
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
/// each vector of channels. One that spreads adds to the large image. A job then owns some of its rows, and
/// takes all windows that reach them.
template <class Body>
Kernel sliding(const KernelRequest& request, bool spreads, Body body) {
  const auto spec = request.node().attribute.get<PoolSpec>();
  const Window window{spec.kernel, spec.stride, spec.padding};
  const Shape large = spreads ? request.output() : request.input();
  const Shape small = spreads ? request.program.shape(request.step.inputs.back()) : request.output();
  const int64_t row_stride = large[2] * large[3];
  const int64_t overlap =
      spreads ? (spec.kernel.height - 1) / spec.stride.height : 0;  // In lines of windows.
  const Partition bands = overlap > 0
                              ? Partition::into(small[1], ceil_div(4 * (request.threads - 1) + 1, small[0]))
                              : Partition::up_to(small[1], grain_for(row_stride * spec.stride.height));

  const auto run_band = [=](const Buffers& buffers, int64_t image, int64_t band) HWY_ATTR {
    const std::array<float* const, 2> inputs{buffers.inputs.front(), buffers.inputs.back()};
    float* const output = buffers.outputs[0];
    const int64_t channels = large[3];
    const int64_t whole = channels / kLanes * kLanes;
    const auto inside = [&](int64_t at) { return std::clamp<int64_t>(at, 0, large[1]); };
    const int64_t own_top = band == 0 ? 0 : inside(window.input_row(bands.begin(band), 0));
    const int64_t own_bottom =
        band == bands.count() - 1 ? large[1] : inside(window.input_row(bands.end(band), 0));
    const int64_t start = image * large[1] * row_stride;
    int64_t zeroed = own_top;
    for (int64_t line = std::max<int64_t>(bands.begin(band) - overlap, 0); line < bands.end(band); ++line) {
      const int64_t top = inside(window.input_row(line, 0));
      const int64_t bottom = inside(window.input_row(line, spec.kernel.height));
      const int64_t reached =
          line == bands.end(band) - 1 ? own_bottom : std::clamp(bottom, zeroed, own_bottom);
      if (spreads) std::fill_n(output + start + zeroed * row_stride, (reached - zeroed) * row_stride, 0.0F);
      zeroed = reached;
      for (int64_t column = 0; column < small[2]; ++column) {
        const int64_t left = std::max<int64_t>(window.input_column(column, 0), 0);
        const int64_t right = std::min(window.input_column(column, spec.kernel.width), large[2]);
        const Patch patch{start + top * row_stride + left * channels,
                          bottom - top,
                          right - left,
                          row_stride,
                          channels,
                          std::max(top, own_top) - top,
                          std::min(bottom, own_bottom) - top};
        const int64_t at = ((image * small[1] + line) * small[2] + column) * channels;
        const auto run_vectors = [&](auto moving, int64_t begin, int64_t end, auto lanes) HWY_ATTR {
          for (moving.first += begin; begin < end; begin += kLanes, moving.first += kLanes)
            body(inputs.data(), output, moving, at + begin, lanes);
        };
        const bool is_square = patch.own_end - patch.own_begin == patch.rows && patch.rows == patch.columns;
        if (is_square && patch.rows == 2) {
          run_vectors(SquarePatch<2>{patch.first, row_stride, channels}, 0, whole, AllLanes{});
        } else if (is_square && patch.rows == 3) {
          run_vectors(SquarePatch<3>{patch.first, row_stride, channels}, 0, whole, AllLanes{});
        } else {
          run_vectors(patch, 0, whole, AllLanes{});
        }
        run_vectors(patch, whole, channels, SomeLanes{static_cast<size_t>(channels - whole)});
      }
    }
  };
  return {.run = [=](const Buffers& buffers) {
    buffers.pool.for_ranges(small[0] * bands.count(), grain_for(bands.size * row_stride * spec.stride.height),
                            [&](int64_t begin, int64_t end, int) {
                              for (int64_t job = begin; job < end; ++job)
                                run_band(buffers, job / bands.count(), job % bands.count());
                            });
  }};
}

}  // namespace

Kernel make_pooling(const KernelRequest& request) {
  const OpDef* op = request.node().op;
  const Size2d kernel = request.node().attribute.get<PoolSpec>().kernel;
  const float share = 1.0F / static_cast<float>(kernel.height * kernel.width);
  if (op == &kAvgPool) {
    return sliding(request, false,
                   [=](float* const* x, float* y, const auto& patch, int64_t small, auto lanes) {
                     Vector total = zero();
                     patch.for_each([&](int64_t at) { total += lanes.load(x[0] + at); });
                     lanes.store(total * splat(share), y + small);
                   });
  }
  if (op == &kAvgUnpool) {
    return sliding(request, true,
                   [=](float* const* x, float* y, const auto& patch, int64_t small, auto lanes) {
                     const Vector part = lanes.load(x[0] + small) * splat(share);
                     patch.for_each_own([&](int64_t at) { lanes.store(lanes.load(y + at) + part, y + at); });
                   });
  }
  if (op == &kPickAtMax && request.step.inputs[0] == request.step.inputs[1]) {
    return sliding(request, false,
                   [](float* const* x, float* y, const auto& patch, int64_t small, auto lanes) {
                     Vector best = lanes.load(x[0] + patch.first);
                     patch.for_each([&](int64_t at) { best = maximum(best, lanes.load(x[0] + at)); });
                     lanes.store(best, y + small);
                   });
  }
  if (op == &kPickAtMax) {
    return sliding(request, false,
                   [](float* const* x, float* y, const auto& patch, int64_t small, auto lanes) {
                     const auto place = winner(patch, x[0], lanes);
                     Vector picked = zero();
                     patch.for_each([&](int64_t at) {
                       picked = hn::IfThenElse(is_at(place, at - patch.first), lanes.load(x[1] + at), picked);
                     });
                     lanes.store(picked, y + small);
                   });
  }
  return sliding(request, true, [](float* const* x, float* y, const auto& patch, int64_t small, auto lanes) {
    const auto place = winner(patch, x[0], lanes);
    const Vector value = lanes.load(x[1] + small);
    patch.for_each_own([&](int64_t at) {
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
