#include "backends/cpu/winograd/tiles.h"

#include "backends/cpu/kernel.h"
#include "backends/cpu/limits.h"

namespace gradus::cpu {

int64_t block_floats() { return second_level_floats() / 2; }

Spectrum::Spectrum(int64_t points, int64_t rows, int64_t columns)
    : row(round_up(columns, vector_lanes()) + (rows > 1 && columns % 256 == 0 ? 16 : 0)),
      point(whole_lines(rows * row) | 16),
      size(points * point) {}

Grid::Axis::Axis(int64_t outputs, int64_t side)
    : tiles(ceil_div(outputs, side)),
      shift(tiles * side - outputs >= 2 ? 1 : 0),
      overhangs(tiles * side > outputs) {}

Grid::Grid(const Shape& outputs, int64_t tile_side, int64_t tile_points)
    : images(outputs[0]),
      side(tile_side),
      points_a_side(tile_points),
      down(outputs[1], side),
      across(outputs[2], side) {}

Grid::Rows Grid::rows(int64_t begin, int64_t end) const {
  Rows all{};
  for (const auto [tile, sign] : {std::pair(begin, -1), std::pair(end, 1)}) {
    const int64_t image = tile / across.tiles / down.tiles;
    const int64_t line = tile / across.tiles % down.tiles;
    const int64_t column = tile % across.tiles;
    for (const Role i : kRoles) {
      const int64_t lines = image * down.needing(down.tiles, i) + down.needing(line, i);
      for (const Role j : kRoles)
        all[i][j] += sign * (lines * across.needing(across.tiles, j) +
                             (down.needs(line, i) ? across.needing(column, j) : 0));
    }
  }
  return all;
}

Prefetcher Tiled::prefetcher(const float* image, int64_t begin, int64_t end) const {
  const int64_t size = element_count(shape);
  const int64_t first = begin * size / grid.tiles();
  const int64_t length = end * size / grid.tiles() - first;
  return length > 0 && length <= block_floats() ? Prefetcher(image + first, length, grid.points())
                                                : Prefetcher();
}

}  // namespace gradus::cpu
