#pragma once

#include <array>

#include "backends/cpu/kernels/prefetcher.h"
#include "gradus/ops.h"

// Images are split into tiles. A block of tiles is transformed into matrices of tiles by channels, one for
// each of 16 or 36 points; each is multiplied with that point's filters; and the products are transformed
// back.
namespace gradus::cpu {

/// About what a block's matrices may take of the second-level cache.
int64_t block_floats();

/// A matrix for each point. The matrices, and long rows, are spaced so as to fall into different cache sets.
struct Spectrum {
  Spectrum(int64_t points, int64_t rows, int64_t columns);
  int64_t row, point, size;
};

/// Along each axis, a tile's first point serves only its first output, and its last point only its last one.
enum Role : uint8_t { first_point, inner_point, last_point };
inline constexpr std::array kRoles{first_point, inner_point, last_point};
constexpr Role role_of(int64_t point, int64_t points) {
  if (point == 0) return first_point;
  return point == points - 1 ? last_point : inner_point;
}

/// The tiles that cover a convolution's outputs. Where a tile reaches out of the image, the points that serve
/// only outside are left out: the tile has no row in their matrices.
struct Grid {
  struct Axis {
    Axis(int64_t outputs, int64_t side);
    bool needs(int64_t tile, Role role) const {
      if (role == first_point) return tile > 0 || shift == 0;
      return role == inner_point || tile < tiles - 1 || !overhangs;
    }
    /// How many of the tiles before this one need such a point.
    int64_t needing(int64_t tile, Role role) const {
      const int64_t edge = role == first_point ? 0 : tiles - 1;
      return edge < tile && !needs(edge, role) ? tile - 1 : tile;
    }

    int64_t tiles;
    int64_t shift;  ///< 1 if the first tile starts before the image, so that both ends leave a point out.
    bool overhangs;
  };

  /// For tiles of `tile_side` outputs and `tile_points` points along each axis.
  Grid(const Shape& outputs, int64_t tile_side, int64_t tile_points);

  int64_t tiles() const { return images * down.tiles * across.tiles; }
  int64_t points() const { return points_a_side * points_a_side; }

  /// For each pair of roles, the rows that the tiles from `begin` to `end` have in such a point's matrix.
  using Rows = std::array<std::array<int64_t, 3>, 3>;
  Rows rows(int64_t begin, int64_t end) const;
  int64_t at_point(const Rows& rows, int64_t point) const {
    const auto [i, j] =
        points_a_side == 6 ? std::pair(point / 6, point % 6) : std::pair(point / 4, point % 4);
    return rows[role_of(i, points_a_side)][role_of(j, points_a_side)];
  }

  int64_t images, side, points_a_side;
  Axis down, across;
};

/// One tensor under the grid.
struct Tiled {
  /// For about the memory under some tiles, if the cache has room. It spares the transforms their wait.
  Prefetcher prefetcher(const float* image, int64_t begin, int64_t end) const;

  Grid grid;
  Shape shape;
  Size2d padding = 0;
};

/// Some tiles and channels of a tensor, and their place in a spectrum.
struct TileBlock {
  const Tiled& tensor;
  int64_t begin, end, channels;
  const Spectrum& layout;
  int64_t first = begin;  ///< The tile at which the spectrum's matrices start.
};

}  // namespace gradus::cpu
