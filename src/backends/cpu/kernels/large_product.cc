#include "backends/cpu/kernels/large_product.h"

#include <array>
#include <cstring>

#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/limits.h"

// A block of b lies in the second-level cache, and a few rows of a, which meet all of it, in the first.
namespace gradus::cpu {
namespace {

/// Part of a matrix: m(i, j) is start[rows[i] + columns[j]].
struct Chunk {
  Chunk(const float* matrix, Offsets all_rows, Offsets all_columns, int64_t row, int64_t column, int64_t down,
        int64_t across)
      : start(matrix + all_rows.step * row + all_columns.step * column),
        rows(all_rows.from(row)),
        columns(all_columns.from(column)),
        height(down),
        width(across),
        lies_in_rows(columns.is_contiguous(width)) {}

  Prefetcher prefetcher(int64_t calls) const {
    return lies_in_rows ? Prefetcher(start + columns[0], rows, height, width, calls)
                        : Prefetcher(start + rows[0], columns, width, height, calls);
  }

  const float* start;
  Offsets rows, columns;
  int64_t height, width;
  bool lies_in_rows;
};

/// The largest chunks, and what the depth of one is a multiple of.
struct Blocking {
  int64_t height, depth, width, depth_unit;
};
constexpr int64_t kPlainHeight = 4 * kProductRows;

constexpr int64_t kPlainDepth = 128;
constexpr int64_t kPlainPitch = kPlainDepth + 16;  // Of copied rows.

/// A chunk of b takes a quarter of the second-level cache before it is packed, unless it is paired.
Blocking blocking_of(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::paired) return {32, 384, 384, 48};
  const int64_t terms = arithmetic == Arithmetic::bf16 ? 2 : 1;  // In a packed element.
  return {kPlainHeight, terms * kPlainDepth,
          second_level_floats() / 4 / (terms * kPlainDepth) / kMaxPanelWidth * kMaxPanelWidth, terms * 16};
}

/// The floats that a packed chunk of b takes at most. A chunk of a lies behind it.
int64_t floats_of_b(Arithmetic arithmetic) {
  const Blocking blocking = blocking_of(arithmetic);
  return blocking.width *
         (arithmetic == Arithmetic::paired ? PairedFactor::floats_a_line(blocking.depth) : kPlainDepth);
}

/// Copies a chunk of a the way it lies. Returns the copy's strides.
std::pair<int64_t, int64_t> copy(const Chunk& a, float* to) {
  if (a.lies_in_rows) {
    for (int64_t i = 0; i < a.height; ++i)
      std::copy_n(a.start + a.rows[i] + a.columns[0], a.width, to + i * kPlainPitch);
    return {kPlainPitch, 1};
  }
  const bool is_whole = a.height == kPlainHeight && a.rows.is_contiguous(a.height);
  for (int64_t k = 0; k < a.width; ++k, to += kPlainHeight) {
    const float* column = a.start + a.columns[k];
    if (is_whole) std::memcpy(to, column + a.rows[0], kPlainHeight * sizeof(float));
    for (int64_t i = 0; !is_whole && i < a.height; ++i) to[i] = column[a.rows[i]];
  }
  return {1, kPlainHeight};
}

/// The same with two terms in each element: one from each half of the depth.
std::pair<int64_t, int64_t> copy_as_bf16(const Chunk& a, float* to) {
  const int64_t half = ceil_div(a.width, 2);
  if (a.lies_in_rows) {
    for (int64_t i = 0; i < a.height; ++i)
      pack_bf16(a.start + a.rows[i] + a.columns[0], a.width, half, to + i * kPlainPitch);
    return {kPlainPitch, 1};
  }
  const auto strides = copy(a, to);
  pack_bf16(to, a.width * kPlainHeight, half * kPlainHeight, to);
  return strides;
}

/// Each panel passes through `spare` in fp32.
void pack_as_bf16(const Chunk& b, const Panels& panels, float* spare, float* to) {
  for (int64_t j = 0; j < b.width; j += panels.width) {
    panels.pack(b.start + b.columns[j], b.rows.step, b.columns.step, b.height,
                std::min(panels.width, b.width - j), spare);
    pack_bf16(spare, b.height * panels.width, ceil_div(b.height, 2) * panels.width, to + panels.offset(0, j));
  }
}

}  // namespace

Arithmetic arithmetic_for(const KernelHints& hints, int64_t rows, int64_t columns, int64_t depth) {
  if (hints.bf16_inputs) return Arithmetic::bf16;
  return suits_pairing(rows, columns, depth) ? Arithmetic::paired : Arithmetic::plain;
}

const char* name_of(Arithmetic arithmetic) {
  return std::array{"wide", "paired", "bf16"}[static_cast<size_t>(arithmetic)];
}

int64_t LargeProduct::scratch_floats(Arithmetic arithmetic) {
  const Blocking blocking = blocking_of(arithmetic);
  const std::array rest{blocking.height * kPlainPitch,
                        blocking.height * PairedFactor::floats_a_line(blocking.depth),
                        blocking.depth * kMaxPanelWidth};
  return floats_of_b(arithmetic) + rest[static_cast<size_t>(arithmetic)];
}

void multiply(const LargeProduct& p, float* scratch) {
  const bool is_paired = p.arithmetic == Arithmetic::paired;
  const bool is_bf16 = p.arithmetic == Arithmetic::bf16;
  const auto elements = [&](int64_t terms) { return is_bf16 ? ceil_div(terms, 2) : terms; };
  const Blocking blocking = blocking_of(p.arithmetic);
  const Partition down{p.rows, blocking.height};
  const Partition depths =
      Partition::up_to(std::max<int64_t>(p.depth, 1), blocking.depth, blocking.depth_unit);
  const Partition across = Partition::up_to(p.columns, blocking.width, panel_width());
  const Panels panels(elements(depths.size), across.size);
  float* const rows_of_a = scratch + floats_of_b(p.arithmetic);
  const auto tiles = [&](int64_t rows, int64_t columns) {
    return is_paired ? ceil_div(rows, 8) * ceil_div(columns, 32) : tiles_in(rows, columns);
  };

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
      if (is_paired) {
        pack_paired({b.start, b.columns, b.rows, b.width, b.height}, scratch);
      } else if (is_bf16) {
        pack_as_bf16(b, panels, rows_of_a, scratch);
      } else {
        panels.pack(b.start, p.b_depth, p.b_column, b.height, b.width, scratch);
      }
      if (step + down.count() < steps)
        prefetchers[0] = chunks_at(step + down.count()).b.prefetcher(tiles(p.rows, b.width));
    }
    if (step + 1 < steps) {
      next = chunks_at(step + 1);
      prefetchers[1] = next.a.prefetcher(tiles(c.height, c.width));
      prefetchers[2] = next.c.prefetcher(tiles(c.height, c.width));
    }
    const bool finishes =
        !p.epilogue.is_empty() && step / down.count() % depths.count() == depths.count() - 1;
    const Epilogue epilogue =
        p.epilogue.from(c.start - p.c, across.begin(step / down.count() / depths.count()));
    if (finishes && epilogue.residual != nullptr)
      prefetchers[3] = Prefetcher(epilogue.residual, c.rows, c.height, c.width, tiles(c.height, c.width));
    float* const corner = p.c + (c.start - p.c);
    const bool accumulate = p.accumulate || step / down.count() % depths.count() > 0;
    const std::span ahead = std::span(prefetchers).first(epilogue.residual == nullptr ? 3 : 4);
    if (is_paired) {
      pack_paired({a.start, a.rows, a.columns, a.height, a.width}, rows_of_a);
      multiply(
          PairedProduct{c.height, c.width, a.width, rows_of_a, scratch, corner, c.rows, accumulate, ahead});
    } else {
      const auto [a_row, a_depth] = is_bf16 ? copy_as_bf16(a, rows_of_a) : copy(a, rows_of_a);
      multiply(Product{c.height, c.width, elements(a.width), rows_of_a, a_row, a_depth, scratch, panels.panel,
                       panels.width, corner, c.rows, accumulate, ahead, is_bf16});
    }
    if (finishes) apply_epilogue({c.height, c.width, c.rows.step}, epilogue, corner);
  }
}

}  // namespace gradus::cpu
