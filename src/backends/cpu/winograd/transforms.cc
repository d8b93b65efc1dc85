#include "backends/cpu/winograd/transforms.h"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/winograd/transforms.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/winograd/matrices-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

/// Hides where a value comes from. The compiler would otherwise work out all of a tile's addresses and
/// conditions before the loop over its channels, which takes longer than a short loop does.
template <class T>
HWY_INLINE T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// Where a tile lies in its tensor.
struct Place {
  int64_t corner;
  uint32_t rows, columns;             // A bit for each that lies inside the image.
  uint32_t roles_down, roles_across;  // A bit for each role whose points it needs.
};

HWY_INLINE bool has_bit(uint32_t bits, int bit) { return (bits & 1U << bit) != 0; }

/// Walks through a tile's pixels, one column after the other.
template <class Pixel>
struct PixelWalk {
  /// Whether the pixel is inside the image. It has to be called for each in turn.
  HWY_INLINE bool step(int column, int row) {
    if (row == 0) {
      pixel = start;
      start = opaque(start + column_stride);
      inside = has_bit(opaque(columns), column) ? rows : 0;
    } else {
      pixel = opaque(pixel + row_stride);
    }
    return has_bit(inside, row);
  }

  Pixel* start;
  int64_t column_stride, row_stride;
  uint32_t columns, rows;
  Pixel* pixel = nullptr;
  uint32_t inside = 0;
};

/// Walks through a tile's rows in the matrices of a spectrum.
template <int kPoints, class Number>
struct PointWalk {
  /// It has to be called for each point in turn.
  HWY_INLINE Number* step(int i, int j) {
    Number* const row = matrix + offsets[role_of(i, kPoints)][role_of(j, kPoints)];
    matrix = opaque(matrix + point);
    return row;
  }

  Number* matrix;
  int64_t point;
  const Grid::Rows& offsets;
};

/// Calls visit(place, offsets) for each tile, with the offset of its row in the matrices of each pair of
/// roles.
template <class Visit>
HWY_INLINE void for_each_tile(const TileBlock& block, Visit visit) {
  const Grid grid = block.tensor.grid;
  const Shape& shape = block.tensor.shape;
  const int64_t row = block.layout.row;
  const auto inside = [](int64_t start, int64_t size) {
    return (1U << std::clamp<int64_t>(size - start, 0, 6)) - (1U << std::clamp<int64_t>(-start, 0, 6));
  };
  const auto roles = [](const Grid::Axis& axis, int64_t tile) {
    return (axis.needs(tile, first_point) ? 1U << first_point : 0) | 1U << inner_point |
           (axis.needs(tile, last_point) ? 1U << last_point : 0);
  };
  Grid::Rows offsets = block.first == block.begin ? Grid::Rows{} : grid.rows(block.first, block.begin);
  for (auto& some : offsets) {
    for (int64_t& offset : some) offset *= row;
  }
  for (int64_t line = block.begin / grid.across.tiles, tile = block.begin; tile < block.end; ++line) {
    const int64_t top = line % grid.down.tiles * grid.side - grid.down.shift - block.tensor.padding.height;
    const int64_t start = (line / grid.down.tiles * shape[1] + top) * shape[2];
    const uint32_t rows = inside(top, shape[1]);
    const uint32_t roles_down = roles(grid.down, line % grid.down.tiles);
    for (int64_t column = tile - line * grid.across.tiles; column < grid.across.tiles && tile < block.end;
         ++column, ++tile) {
      const int64_t left = column * grid.side - grid.across.shift - block.tensor.padding.width;
      const Place place{(start + left) * shape[3], rows, inside(left, shape[2]), roles_down,
                        roles(grid.across, column)};
      visit(place, offsets);
      for (const Role i : kRoles) {
        const int64_t step = has_bit(roles_down, i) ? row : 0;
        for (const Role j : kRoles)
          offsets[i][j] += j == inner_point || has_bit(place.roles_across, j) ? step : 0;
      }
    }
  }
}

template <class Transform>
// NOLINTNEXTLINE(readability-non-const-parameter): a PointWalk writes to the spectrum.
HWY_FLATTEN void to_spectrum(const float* image, const TileBlock& block, float* spectrum) {
  constexpr uint32_t kAll = (1 << Transform::kIn) - 1;
  const int64_t channels = block.tensor.shape[3];
  const int64_t pitch = block.tensor.shape[2] * channels;
  const int64_t point = block.layout.point;
  for_each_tile(block, [&](const Place place, const Grid::Rows& offsets) HWY_ATTR {
    const bool is_whole =
        (place.rows & place.columns & kAll) == kAll && (place.roles_down & place.roles_across) == 7;
    for_each_vector(block.channels, [&](int64_t c, auto lanes) HWY_ATTR {
      const auto transform = [&](auto whole) HWY_ATTR {
        PixelWalk<const float> pixels{image + place.corner + c, channels, pitch, place.columns, place.rows};
        PointWalk<Transform::kOut, float> points{spectrum + c, point, offsets};
        const auto needs = [](uint32_t roles, int at) {
          return role_of(at, Transform::kOut) == inner_point ||
                 has_bit(opaque(roles), role_of(at, Transform::kOut));
        };
        transform_tile<Transform>(
            [&](int i, int j) HWY_ATTR {
              return HWY_LIKELY(pixels.step(j, i) || whole) ? lanes.load(pixels.pixel) : zero();
            },
            [&](int i, int j, Vector value) HWY_ATTR {
              float* to = points.step(i, j);
              if (HWY_LIKELY(whole || (needs(place.roles_down, i) && needs(place.roles_across, j))))
                store(value, to);
            });
      };
      is_whole ? transform(std::true_type()) : transform(std::false_type());
    });
  });
}

/// For a point that a tile leaves out, it reads some other row. That reaches only outputs outside the image.
template <class Transform>
HWY_FLATTEN void from_spectrum(const float* spectrum, const TileBlock& block, float* image) {
  const int64_t channels = block.tensor.shape[3];
  const int64_t pitch = block.tensor.shape[2] * channels;
  const int64_t point = block.layout.point;
  for_each_tile(block, [&](const Place place, const Grid::Rows& offsets) HWY_ATTR {
    for_each_vector(block.channels, [&](int64_t c, auto lanes) HWY_ATTR {
      PointWalk<Transform::kIn, const float> points{spectrum + c, point, offsets};
      PixelWalk<float> pixels{image + place.corner + c, channels, pitch, place.columns, place.rows};
      // Read as its transpose, the spectrum is read in order, and the result comes out transposed.
      transform_tile<Transform>([&](int j, int i) HWY_ATTR { return load(points.step(i, j)); },
                                [&](int j, int i, Vector value) HWY_ATTR {
                                  if (HWY_LIKELY(pixels.step(j, i))) lanes.store(value, pixels.pixel);
                                });
    });
  });
}

template <class Transform>
void filters_to_spectrum(const float* w, const FilterPart& part, const Panels& panels, int64_t point,
                         float* spectrum) {
  constexpr int64_t kRows = 16;
  constexpr int kTaps = Transform::kIn * Transform::kIn;
  HWY_ALIGN float taps[kTaps][kRows * (kMaxPanelWidth + 1)];  // Spaced into different cache sets.
  const Panels chunk(kRows, round_up(part.columns, kLanes));
  for (int64_t input = 0; input < part.rows; input += kRows) {
    const int64_t rows = std::min(kRows, part.rows - input);
    for (int64_t output = 0; output < part.columns; output += chunk.width) {
      const int64_t columns = std::min(chunk.width, part.columns - output);
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        chunk.pack(w + part.offset(tap, input, output), part.row_stride(), part.column_stride(), rows,
                   columns, taps[part.backward ? kTaps - 1 - tap : tap]);
      }
      float* corner = spectrum + panels.offset(input, output);
      for (int64_t row = 0; row < rows; ++row) {
        for_each_vector(columns, [&](int64_t c, auto lanes) {
          float* to = corner + row * panels.width + c;
          transform_tile<Transform>(
              [&](int i, int j) { return lanes.load(taps[Transform::kIn * i + j] + row * chunk.width + c); },
              [&](int, int, Vector value) { store(value, std::exchange(to, to + point)); });
        });
      }
    }
  }
}

template <class Transform>
void filters_from_spectrum(const float* spectra, const Spectrum& layout, int64_t count, const FilterPart part,
                           float* w) {
  for (int64_t row = 0; row < part.rows; ++row) {
    for_each_vector(part.columns, [&](int64_t column, auto lanes) {
      // A tap that met only zeros comes out as rounding noise, which Adam would scale up to a full step.
      // So whatever is too small to tell from that noise becomes zero.
      Vector noise = zero();
      const auto read = [&](int i, int j) {
        const float* term = spectra + (6 * i + j) * layout.point + row * layout.row + column;
        Vector total = load(term);
        for (int64_t k = 1; k < count; ++k) total += load(term + k * layout.size);
        noise = plus(noise, Transform::kNoise[i] * Transform::kNoise[j] * 0x1p-21F, hn::Abs(total));
        return total;
      };
      transform_tile<Transform>(read, [&](int i, int j, Vector value) {
        lanes.store(hn::IfThenZeroElse(hn::Lt(hn::Abs(value), noise), value),
                    w + part.offset(Transform::kOut * i + j, row, column));
      });
    });
  }
}

template <int kTaps>
constexpr Transforms with_six_points() {
  using Outputs = Evaluation<7 - kTaps, false>;
  using Filters = Evaluation<kTaps, true>;
  return {kTaps,
          7 - kTaps,
          to_spectrum<InputTransform>,
          from_spectrum<typename Outputs::Transposed>,
          filters_to_spectrum<Filters>,
          to_spectrum<Outputs>,
          filters_from_spectrum<typename Filters::Transposed>};
}

}  // namespace

const Transforms& large_tiles(int64_t taps) {
  static constexpr std::array kAll{with_six_points<2>(), with_six_points<3>(), with_six_points<4>()};
  return kAll.at(taps - 2);
}

const Transforms& small_tiles() {
  static constexpr Transforms kTwoByTwo{3, 2, to_spectrum<TwoByTwo::Input>, from_spectrum<TwoByTwo::Output>,
                                        filters_to_spectrum<TwoByTwo::Filter>};
  return kTwoByTwo;
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(large_tiles);
HWY_EXPORT(small_tiles);

const Transforms& Transforms::large_tiles(int64_t taps) { return HWY_DYNAMIC_DISPATCH(large_tiles)(taps); }
const Transforms& Transforms::small_tiles() { return HWY_DYNAMIC_DISPATCH(small_tiles)(); }

}  // namespace gradus::cpu
#endif
