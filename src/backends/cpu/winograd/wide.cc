#include "backends/cpu/winograd/wide.h"

#include <fmt/format.h>

#include <array>

#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/limits.h"

namespace gradus::cpu {
namespace {

/// The spectrum of all tiles, in groups of channels that each lie in one chunk.
struct Grouped {
  Grouped(const Tiled& images, int64_t width)
      : tensor(images),
        groups{images.shape[3], width},
        layout(images.grid.points(), images.grid.tiles(), width) {}
  int64_t size() const { return groups.count() * layout.size; }

  void transform(decltype(Transforms::from_input) from_image, const float* images, float* spectrum,
                 ThreadPool& pool) const {
    pool.for_ranges(tensor.grid.tiles(), 4, [&](int64_t begin, int64_t end, int) {
      for (int64_t group = 0; group < groups.count(); ++group)
        from_image(images + groups.begin(group), {tensor, begin, end, groups.length(group), layout, 0},
                   spectrum + group * layout.size);
    });
  }
  /// For the matrix after this one, which has so many rows.
  Prefetcher prefetcher(const float* matrix, int64_t rows, int64_t calls) const {
    return {matrix + layout.point, std::max<int64_t>(rows, 1) * layout.row, calls};
  }

  Tiled tensor;
  Partition groups;
  Spectrum layout;
};

}  // namespace

bool is_wide(const Tiled& from, const Tiled& to) {
  const int64_t filters = from.shape[3] * to.shape[3];
  return filters >= block_floats() / 2 && filters >= from.grid.tiles() * (from.shape[3] + to.shape[3]);
}

Kernel wide_winograd(const Transforms& transforms, const Tiled& from, const Tiled& to, bool backward,
                     int threads) {
  const Grid grid = from.grid;
  const int64_t points = grid.points();
  const Grid::Rows rows = grid.rows(0, grid.tiles());
  const Grouped in(from, 64);
  const Partition channels{to.shape[3], std::max<int64_t>(panel_width(), 32)};
  const Panels panels(in.groups.size, channels.size);
  const Spectrum filters(points, 1, panels.size);
  const Spectrum out(points, grid.tiles(), channels.size);
  const int64_t lanes = vector_lanes();
  const int64_t points_a_tap = points / (transforms.taps * transforms.taps);

  const auto run = [=](const Buffers& buffers) {
    in.transform(transforms.from_input, buffers.inputs[0], buffers.workspace, buffers.pool);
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
        transforms.from_filters(buffers.inputs[1], part_at(group), panels, filters.point, w);
        for (int64_t p = 0; p < points; ++p) {
          const float* x = buffers.workspace + group * in.layout.size + p * in.layout.point;
          const int64_t calls = std::max<int64_t>(tiles_in(grid.at_point(rows, p), channels.size), 1);
          prefetchers[0] = in.prefetcher(x, grid.at_point(rows, (p + 1) % points), calls);
          if (p % points_a_tap == 0 && p / points_a_tap < transforms.taps * transforms.taps)
            prefetchers[1] =
                part_at(group + 1).prefetcher(buffers.inputs[1], p / points_a_tap, points_a_tap * calls);
          multiply({grid.at_point(rows, p), round_up(channels.length(job), lanes), in.groups.length(group), x,
                    in.layout.row, 1, w + p * filters.point, panels.panel, panels.width, y + p * out.point,
                    out.row, group > 0, prefetchers});
        }
      }
      transforms.to_output(y, {to, 0, grid.tiles(), channels.length(job), out},
                           buffers.outputs[0] + channels.begin(job));
    });
  };
  return {fmt::format("Winograd {0} x {0}, wide", grid.side), in.size() + threads * (filters.size + out.size),
          run};
}

Kernel wide_winograd_weight_gradient(const Transforms& transforms, const Tiled& from, const Tiled& to,
                                     int threads) {
  const Grid grid = from.grid;
  const int64_t points = grid.points();
  const Grid::Rows rows = grid.rows(0, grid.tiles());
  const Grouped in(from, 8 * kProductRows);
  const Grouped out(to, std::max<int64_t>(panel_width(), 32));
  const Spectrum sums(points, in.groups.size, out.groups.size);
  const int64_t calls = tiles_in(in.groups.size, out.groups.size);
  const int64_t lanes = vector_lanes();
  const int64_t points_a_tap = points / (transforms.taps * transforms.taps);

  const auto run = [=](const Buffers& buffers) {
    in.transform(transforms.from_input, buffers.inputs[0], buffers.workspace, buffers.pool);
    out.transform(transforms.from_output_gradient, buffers.inputs[1], buffers.workspace + in.size(),
                  buffers.pool);
    buffers.pool.for_each(in.groups.count() * out.groups.count(), [&](int64_t job, int thread) {
      const int64_t i = job / out.groups.count();
      const int64_t j = job % out.groups.count();
      const FilterPart part{from.shape[3],       to.shape[3],         false,
                            in.groups.begin(i),  in.groups.length(i), out.groups.begin(j),
                            out.groups.length(j)};
      float* spectrum = buffers.workspace + in.size() + out.size() + thread * sums.size;
      std::array<Prefetcher, 3> prefetchers;
      for (int64_t p = 0; p < points; ++p) {
        const float* x = buffers.workspace + i * in.layout.size + p * in.layout.point;
        const float* dy = buffers.workspace + in.size() + j * out.layout.size + p * out.layout.point;
        prefetchers[0] = in.prefetcher(x, grid.at_point(rows, (p + 1) % points), calls);
        prefetchers[1] = out.prefetcher(dy, grid.at_point(rows, (p + 1) % points), calls);
        if (p % points_a_tap == 0 && p / points_a_tap < transforms.taps * transforms.taps)
          prefetchers[2] = part.prefetcher(buffers.outputs[0], p / points_a_tap, points_a_tap * calls);
        multiply({part.rows, round_up(part.columns, lanes), grid.at_point(rows, p), x, 1, in.layout.row, dy,
                  panel_width(), out.layout.row, spectrum + p * sums.point, sums.row, false, prefetchers});
      }
      transforms.to_filter_gradient(spectrum, sums, 1, part, buffers.outputs[0]);
    });
  };
  return {fmt::format("Winograd {0} x {0}, wide", grid.side), in.size() + out.size() + threads * sums.size,
          run};
}

}  // namespace gradus::cpu
