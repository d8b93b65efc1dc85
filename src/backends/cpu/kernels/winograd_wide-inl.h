// Winograd convolutions of many channels and few tiles. The filters' spectrum is never stored whole: the
// tiles are transformed first, and then the filters a part at a time, in cache.
#if defined(GRADUS_WINOGRAD_WIDE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_WINOGRAD_WIDE_INL_H
#undef GRADUS_WINOGRAD_WIDE_INL_H
#else
#define GRADUS_WINOGRAD_WIDE_INL_H
#endif

#include <fmt/format.h>

#include <array>

#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/kernels/winograd_filters-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

/// Whether the filters' spectrum would be larger than all the tiles', and than the cache.
inline bool is_wide(const Tiled& a, const Tiled& b) {
  const int64_t filters = a.shape[3] * b.shape[3];
  return filters >= kBlockFloats / 2 && filters >= a.tiles() * (a.shape[3] + b.shape[3]);
}

/// The spectrum of all tiles, in groups of channels that each lie in one chunk.
struct Grouped {
  Grouped(const Tiled& images, int64_t width)
      : tensor(images),
        groups{images.shape[3], width},
        layout((images.side + 2) * (images.side + 2), images.tiles(), width) {}
  int64_t size() const { return groups.count() * layout.size; }

  template <class Transform>
  void transform(const float* images, float* spectrum, ThreadPool& pool) const {
    pool.for_ranges(tensor.tiles(), 2, [&](int64_t begin, int64_t end, int) {
      for (int64_t group = 0; group < groups.count(); ++group) {
        tensor.to_spectrum<Transform>(images + groups.begin(group), begin, end, groups.length(group), layout,
                                      spectrum + group * layout.size + begin * layout.row);
      }
    });
  }
  /// For the matrix after this one.
  Prefetcher prefetcher(const float* matrix, int64_t calls) const {
    return {matrix + layout.point, layout.point, calls};
  }

  Tiled tensor;
  Partition groups;
  Spectrum layout;
};

template <class Input, class Filter, class Output>
Kernel convolve_wide(const Tiled& from, const Tiled& to, bool backward, int threads) {
  constexpr int64_t kPoints = (Output::kOut + 2) * (Output::kOut + 2);
  const Grouped in(from, 64);
  const Partition channels{to.shape[3], std::max<int64_t>(panel_width(), 32)};
  const Panels panels(in.groups.size, channels.size);
  const Spectrum filters(kPoints, 1, panels.size);
  const Spectrum out(kPoints, to.tiles(), channels.size);
  const int64_t calls = tiles_in(to.tiles(), channels.size);

  const auto run = [=](const Buffers& buffers) {
    in.transform<Input>(buffers.inputs[0], buffers.workspace, buffers.pool);
    buffers.pool.for_each(channels.count(), [&](int64_t job, int thread) {
      float* w = buffers.workspace + in.size() + thread * (filters.size + out.size);
      float* y = w + filters.size;
      const auto part_at = [&](int64_t group) {  // It runs on into the next job's.
        const int64_t i = group % in.groups.count();
        const int64_t j = std::min(job + group / in.groups.count(), channels.count() - 1);
        return FilterPart{from.shape[3],       to.shape[3],       backward,          in.groups.begin(i),
                          in.groups.length(i), channels.begin(j), channels.length(j)};
      };
      std::array<Prefetcher, 2> prefetchers;
      for (int64_t group = 0; group < in.groups.count(); ++group) {
        filters_to_spectrum<Filter>(buffers.inputs[1], part_at(group), panels, filters.point, w);
        for (int64_t p = 0; p < kPoints; ++p) {
          const float* x = buffers.workspace + group * in.layout.size + p * in.layout.point;
          prefetchers[0] = in.prefetcher(x, calls);
          if (constexpr int64_t kEach = kPoints / 9; p % kEach == 0 && p < 9 * kEach)
            prefetchers[1] = part_at(group + 1).prefetcher(buffers.inputs[1], p / kEach, kEach * calls);
          multiply({to.tiles(), round_up(channels.length(job), kLanes), in.groups.length(group), x,
                    in.layout.row, 1, w + p * filters.point, panels.panel, panels.width, y + p * out.point,
                    out.row, group > 0, prefetchers});
        }
      }
      to.from_spectrum<Output>(y, out, 0, to.tiles(), channels.length(job),
                               buffers.outputs[0] + channels.begin(job));
    });
  };
  return {fmt::format("Winograd {0} x {0}, wide", Output::kOut),
          in.size() + threads * (filters.size + out.size), run};
}

inline Kernel wide_weight_gradient(const Tiled& from, const Tiled& to, int threads) {
  constexpr int64_t kPoints = 36;
  const Grouped in(from, 8 * kProductRows);
  const Grouped out(to, std::max<int64_t>(panel_width(), 32));
  const Spectrum sums(kPoints, in.groups.size, out.groups.size);
  const int64_t calls = tiles_in(in.groups.size, out.groups.size);

  const auto run = [=](const Buffers& buffers) {
    in.transform<InputTransform>(buffers.inputs[0], buffers.workspace, buffers.pool);
    out.transform<OutputGradientTransform>(buffers.inputs[1], buffers.workspace + in.size(), buffers.pool);
    buffers.pool.for_each(in.groups.count() * out.groups.count(), [&](int64_t job, int thread) {
      const int64_t i = job / out.groups.count();
      const int64_t j = job % out.groups.count();
      const FilterPart part{from.shape[3],       to.shape[3],         false,
                            in.groups.begin(i),  in.groups.length(i), out.groups.begin(j),
                            out.groups.length(j)};
      float* spectrum = buffers.workspace + in.size() + out.size() + thread * sums.size;
      std::array<Prefetcher, 3> prefetchers;
      for (int64_t p = 0; p < kPoints; ++p) {
        const float* x = buffers.workspace + i * in.layout.size + p * in.layout.point;
        const float* dy = buffers.workspace + in.size() + j * out.layout.size + p * out.layout.point;
        prefetchers[0] = in.prefetcher(x, calls);
        prefetchers[1] = out.prefetcher(dy, calls);
        if (p % 4 == 0) prefetchers[2] = part.prefetcher(buffers.outputs[0], p / 4, 4 * calls);
        multiply({part.rows, round_up(part.columns, kLanes), to.tiles(), x, 1, in.layout.row, dy,
                  panel_width(), out.layout.row, spectrum + p * sums.point, sums.row, false, prefetchers});
      }
      filters_from_spectrum(spectrum, sums, 1, part, buffers.outputs[0]);
    });
  };
  return {"Winograd 4 x 4, wide", in.size() + out.size() + threads * sums.size, run};
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
