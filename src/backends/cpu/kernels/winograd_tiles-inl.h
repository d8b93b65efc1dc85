// Moves images into and out of Winograd's domain, a block of tiles at a time.
#if defined(GRADUS_WINOGRAD_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_WINOGRAD_TILES_INL_H
#undef GRADUS_WINOGRAD_TILES_INL_H
#else
#define GRADUS_WINOGRAD_TILES_INL_H
#endif

#include <algorithm>
#include <utility>

#include "backends/cpu/kernel.h"
#include "backends/cpu/kernels/prefetcher.h"
#include "backends/cpu/kernels/winograd_transforms-inl.h"
#include "gradus/ops.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

/// About what a block's matrices may take of the second-level cache.
inline constexpr int64_t kBlockFloats = 1 << 16;

/// A matrix for each point. The matrices, and long rows, are spaced so as to fall into different cache sets.
struct Spectrum {
  Spectrum(int64_t points, int64_t rows, int64_t columns)
      : row(round_up(columns, kLanes) + (rows > 1 && columns % 256 == 0 ? 16 : 0)),
        point(whole_lines(rows * row) | 16),
        size(points * point) {}
  int64_t row, point, size;
};

/// One tensor under the grid of tiles.
struct Tiled {
  /// A tile's corner, and which of its rows and columns lie inside the image.
  struct Place {
    HWY_INLINE bool has(int i, int j) const { return (rows >> i & columns >> j & 1) != 0; }
    int64_t offset;
    uint32_t rows, columns;
  };

  int64_t tiles() const { return shape[0] * grid.height * grid.width; }

  /// Calls visit(number from 0, place) for the tiles from `begin` to `end`.
  template <class Visit>
  HWY_INLINE void for_each_tile(int64_t begin, int64_t end, Visit visit) const {
    const auto inside = [](int64_t start, int64_t size) {
      return (1U << std::clamp<int64_t>(size - start, 0, 6)) - (1U << std::clamp<int64_t>(-start, 0, 6));
    };
    for (int64_t tile = begin; tile < end;) {
      const int64_t line = tile / grid.width;
      const int64_t top = line % grid.height * side - padding.height;
      const int64_t start = (line / grid.height * shape[1] + top) * shape[2];
      int64_t left = tile % grid.width * side - padding.width;
      for (const int64_t stop = std::min(end, (line + 1) * grid.width); tile < stop; ++tile, left += side) {
        visit(tile - begin, Place{(start + left) * shape[3], inside(top, shape[1]), inside(left, shape[2])});
      }
    }
  }

  /// For about the memory under some tiles, if the cache has room. It spares the transforms their wait.
  Prefetcher prefetcher(const float* image, int64_t begin, int64_t end, int64_t calls) const {
    const int64_t size = element_count(shape);
    const int64_t first = begin * size / tiles();
    const int64_t length = end * size / tiles() - first;
    return length > 0 && length <= kBlockFloats ? Prefetcher(image + first, length, calls) : Prefetcher();
  }

  /// Both ways, for `count` channels from the one that `image` points to.
  template <class Transform>
  HWY_NOINLINE void to_spectrum(const float* image, int64_t begin, int64_t end, int64_t count,
                                const Spectrum& layout, float* spectrum) const {
    constexpr uint32_t kAll = (1 << Transform::kIn) - 1;
    const int64_t channels = shape[3];
    const int64_t pitch = shape[2] * channels;
    const int64_t point = layout.point;
    for_each_tile(begin, end, [&](int64_t number, const Place place) {
      for_each_vector(count, [&](int64_t c, auto lanes) {
        float* to = spectrum + number * layout.row + c;
        const auto read = [=](int i, int j) {
          return lanes.load(image + (place.offset + c + i * pitch + j * channels));
        };
        const auto write = [&to, point](int, int, Vector value) {
          store(value, std::exchange(to, to + point));
        };
        if ((place.rows & place.columns & kAll) == kAll) {
          transform_tile<Transform>(read, write);
        } else {
          transform_tile<Transform>([=](int i, int j) { return place.has(i, j) ? read(i, j) : zero(); },
                                    write);
        }
      });
    });
  }

  template <class Transform>
  HWY_NOINLINE void from_spectrum(const float* spectrum, const Spectrum& layout, int64_t begin, int64_t end,
                                  int64_t count, float* image) const {
    const int64_t channels = shape[3];
    const int64_t pitch = shape[2] * channels;
    const int64_t point = layout.point;
    for_each_tile(begin, end, [&](int64_t number, const Place place) {
      for_each_vector(count, [&](int64_t c, auto lanes) {
        const float* from = spectrum + number * layout.row + c;
        // Read as its transpose, the spectrum is read in order, and the result comes out transposed.
        const auto read = [&from, point](int, int) { return load(std::exchange(from, from + point)); };
        transform_tile<Transform>(read, [=](int j, int i, Vector value) {
          if (place.has(i, j)) lanes.store(value, image + (place.offset + c + i * pitch + j * channels));
        });
      });
    });
  }

  Shape shape;
  Size2d padding;
  Size2d grid;
  int64_t side;  // Of a tile's outputs.
};

/// A tensor under the grid of tiles that covers `covered`.
inline Tiled tiled(const Shape& shape, Size2d padding, const Shape& covered, int64_t side) {
  return {shape, padding, {ceil_div(covered[1], side), ceil_div(covered[2], side)}, side};
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
