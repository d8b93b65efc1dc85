#include "backends/cpu/kernels/large_product.h"

#include <array>
#include <cstring>

#include "backends/cpu/kernels/partition.h"

// A block of b lies in the second-level cache, and a few rows of a, which meet all of it, in the first.
namespace gradus::cpu {
namespace {

/// Part of a matrix: m(i, j) is start[rows[i] + columns[j]].
struct Chunk {
  static bool is_contiguous(Offsets offsets, int64_t count) {
    for (int64_t i = 1; offsets.list != nullptr && i < count; ++i) {
      if (offsets.list[i] != offsets.list[0] + i) return false;
    }
    return offsets.list != nullptr || offsets.step == 1;
  }
  Chunk(const float* matrix, Offsets all_rows, Offsets all_columns, int64_t row, int64_t column, int64_t down,
        int64_t across)
      : start(matrix + all_rows.step * row + all_columns.step * column),
        rows(all_rows.from(row)),
        columns(all_columns.from(column)),
        height(down),
        width(across),
        lies_in_rows(is_contiguous(columns, width)) {}

  Prefetcher prefetcher(int64_t calls) const {
    return lies_in_rows ? Prefetcher(start + columns[0], rows, height, width, calls)
                        : Prefetcher(start + rows[0], columns, width, height, calls);
  }

  const float* start;
  Offsets rows, columns;
  int64_t height, width;
  bool lies_in_rows;
};

/// Copies a chunk of a the way it lies. Returns the copy's strides.
std::pair<int64_t, int64_t> copy(const Chunk& a, float* to) {
  constexpr int64_t kHeight = LargeProduct::kHeight;
  constexpr int64_t kPitch = LargeProduct::kDepth + 16;
  if (a.lies_in_rows) {
    for (int64_t i = 0; i < a.height; ++i)
      std::copy_n(a.start + a.rows[i] + a.columns[0], a.width, to + i * kPitch);
    return {kPitch, 1};
  }
  const bool is_whole = a.height == kHeight && Chunk::is_contiguous(a.rows, a.height);
  for (int64_t k = 0; k < a.width; ++k, to += kHeight) {
    const float* column = a.start + a.columns[k];
    if (is_whole) std::memcpy(to, column + a.rows[0], kHeight * sizeof(float));
    for (int64_t i = 0; !is_whole && i < a.height; ++i) to[i] = column[a.rows[i]];
  }
  return {1, kHeight};
}

}  // namespace

void multiply(const LargeProduct& p, float* scratch) {
  const Partition down{p.rows, LargeProduct::kHeight};
  const Partition depths = Partition::up_to(std::max<int64_t>(p.depth, 1), LargeProduct::kDepth, 16);
  const Partition across = Partition::up_to(p.columns, LargeProduct::kWidth, panel_width());
  const Panels panels(depths.size, across.size);
  float* const rows_of_a = scratch + LargeProduct::kDepth * LargeProduct::kWidth;

  // The steps go down a, then along the depth, then across b.
  struct Chunks {
    Chunk a, b, c;
  };
  const auto chunks_at = [&](int64_t step) {
    const int64_t i = step % down.count();
    const int64_t k = step / down.count() % depths.count();
    const int64_t j = step / down.count() / depths.count();
    const int64_t depth = std::min(depths.length(k), p.depth);
    return Chunks{{p.a, p.a_rows, p.a_depths, down.begin(i), depths.begin(k), down.length(i), depth},
                  {p.b, p.b_depth, p.b_column, depths.begin(k), across.begin(j), depth, across.length(j)},
                  {p.c, p.c_rows, 1, down.begin(i), across.begin(j), down.length(i), across.length(j)}};
  };
  const int64_t steps = down.count() * depths.count() * across.count();
  std::array<Prefetcher, 4> prefetchers;
  Chunks next = chunks_at(0);
  for (int64_t step = 0; step < steps; ++step) {
    const auto [a, b, c] = next;
    if (step % down.count() == 0) {
      panels.pack(b.start, p.b_depth, p.b_column, b.height, b.width, scratch);
      if (step + down.count() < steps)
        prefetchers[0] = chunks_at(step + down.count()).b.prefetcher(tiles_in(p.rows, b.width));
    }
    if (step + 1 < steps) {
      next = chunks_at(step + 1);
      prefetchers[1] = next.a.prefetcher(tiles_in(c.height, c.width));
      prefetchers[2] = next.c.prefetcher(tiles_in(c.height, c.width));
    }
    const bool finishes =
        !p.epilogue.is_empty() && step / down.count() % depths.count() == depths.count() - 1;
    const Epilogue epilogue =
        p.epilogue.from(c.start - p.c, across.begin(step / down.count() / depths.count()));
    if (finishes && epilogue.residual != nullptr)
      prefetchers[3] = Prefetcher(epilogue.residual, c.rows, c.height, c.width, tiles_in(c.height, c.width));
    const auto [a_row, a_depth] = copy(a, rows_of_a);
    multiply({c.height, c.width, a.width, rows_of_a, a_row, a_depth, scratch, panels.panel, panels.width,
              p.c + (c.start - p.c), c.rows, p.accumulate || step / down.count() % depths.count() > 0,
              std::span(prefetchers).first(epilogue.residual == nullptr ? 3 : 4)});
    if (finishes) apply_epilogue({c.height, c.width, c.rows.step}, epilogue, p.c + (c.start - p.c));
  }
}

}  // namespace gradus::cpu
