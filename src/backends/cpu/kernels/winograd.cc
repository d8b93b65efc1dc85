#include <algorithm>
#include <utility>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/product.h"
#include "ops/primitives.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/winograd.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/kernels/winograd_transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

// Images are cut into tiles. A block of tiles is transformed into matrices of tiles by channels, one for each
// of 16 or 36 points; each is multiplied with that point's filters; and the products are transformed back,
// all while the block is in cache.

constexpr int64_t kBlockFloats = 1 << 16;

/// A matrix for each point. An odd number of cache lines apart, they fall into different cache sets.
struct Spectrum {
  Spectrum(int64_t points, int64_t rows, int64_t columns)
      : row(round_up(columns, kLanes)), point(whole_lines(rows * row) | 16), size(points * point) {}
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

  template <class Transform>
  HWY_NOINLINE void to_spectrum(const float* image, int64_t begin, int64_t end, const Spectrum& layout,
                                float* spectrum) const {
    constexpr uint32_t kAll = (1 << Transform::kIn) - 1;
    const int64_t channels = shape[3];
    const int64_t pitch = shape[2] * channels;
    const int64_t point = layout.point;
    for_each_tile(begin, end, [&](int64_t number, const Place place) {
      for_each_vector(channels, [&](int64_t c, auto lanes) {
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
                                  float* image) const {
    const int64_t channels = shape[3];
    const int64_t pitch = shape[2] * channels;
    const int64_t point = layout.point;
    for_each_tile(begin, end, [&](int64_t number, const Place place) {
      for_each_vector(channels, [&](int64_t c, auto lanes) {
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

/// The two tensors of a convolution under one grid, which covers the second.
std::pair<Tiled, Tiled> tile_both(const Shape& from, Size2d padding, const Shape& to, int64_t side) {
  const Size2d grid{ceil_div(to[1], side), ceil_div(to[2], side)};
  return {{from, padding, grid, side}, {to, 0, grid, side}};
}

/// Tiles in a block: what fits in cache, but enough to make the pass over all filters worth its while.
int64_t block_size(const Tiled& a, const Tiled& b, int64_t least) {
  const int64_t fitting =
      std::max(least, kBlockFloats / ((a.side + 2) * (a.side + 2) * (a.shape[3] + b.shape[3])));
  return std::min(fitting / kProductRows * kProductRows, a.tiles());
}

/// The filters for one input channel. The input gradient is a convolution too, with the filters turned by
/// 180 degrees and their inputs and outputs exchanged.
template <class Transform>
HWY_NOINLINE void transform_filters(const float* w, bool backward, int64_t input, int64_t inputs,
                                    int64_t outputs, const Panels& panels, int64_t point, float* spectrum) {
  const auto every_row = hn::Iota(kInts, 0) * hn::Set(kInts, static_cast<int32_t>(inputs));
  for_each_vector(outputs, [&](int64_t output, auto lanes) {
    const auto read = [&](int i, int j) {
      const int64_t tap = backward ? 8 - (3 * i + j) : 3 * i + j;
      const float* filter = w + tap * inputs * outputs;
      if (!backward) return lanes.load(filter + input * outputs + output);
      return hn::GatherIndexN(kFloats, filter + output * inputs + input, every_row,
                              std::min(kLanes, outputs - output));
    };
    float* to = spectrum + panels.offset(input, output);
    transform_tile<Transform>(
        read, [&](int i, int j, Vector value) { store(value, to + (Transform::kOut * i + j) * point); });
  });
}

template <class Scheme>
Kernel convolve(const Convolution& conv, bool backward, int threads) {
  constexpr int64_t kSide = Scheme::Output::kOut;
  constexpr int64_t kPoints = (kSide + 2) * (kSide + 2);
  const Size2d padding = conv.window.padding.before;
  const auto [from, to] = backward ? tile_both(conv.y, {2 - padding.height, 2 - padding.width}, conv.x, kSide)
                                   : tile_both(conv.x, padding, conv.y, kSide);
  const int64_t inputs = from.shape[3];
  const int64_t outputs = to.shape[3];
  const int64_t block = block_size(from, to, 24);
  const Spectrum in(kPoints, block, inputs);
  const Spectrum out(kPoints, block, outputs);
  const Panels panels(inputs, out.row);
  const Spectrum filters(kPoints, 1, panels.size);

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_ranges(inputs, grain_for(kPoints * outputs), [&](int64_t begin, int64_t end, int) {
      for (int64_t input = begin; input < end; ++input) {
        transform_filters<typename Scheme::Filter>(buffers.inputs[1], backward, input, inputs, outputs,
                                                   panels, filters.point, buffers.workspace);
      }
    });
    buffers.pool.for_ranges(from.tiles(), block, [&](int64_t begin, int64_t end, int thread) {
      float* x = buffers.workspace + filters.size + thread * (in.size + out.size);
      float* y = x + in.size;
      from.template to_spectrum<typename Scheme::Input>(buffers.inputs[0], begin, end, in, x);
      for (int64_t p = 0; p < kPoints; ++p) {
        multiply({end - begin, out.row, inputs, x + p * in.point, in.row, 1,
                  buffers.workspace + p * filters.point, panels.panel, panels.width, y + p * out.point,
                  out.row});
      }
      to.template from_spectrum<typename Scheme::Output>(y, out, begin, end, buffers.outputs[0]);
    });
  };
  return {backward ? "conv2d_input_gradient winograd" : "conv2d winograd",
          filters.size + threads * (in.size + out.size), run};
}

/// Each share of the tiles has a sum of its own, and the sums are added in order.
Kernel weight_gradient(const Convolution& conv, int threads) {
  constexpr int64_t kPoints = 36;
  const auto [from, to] = tile_both(conv.x, conv.window.padding.before, conv.y, 4);
  const int64_t inputs = conv.x[3];
  const int64_t outputs = conv.y[3];
  const int64_t block = block_size(from, to, 48);
  const int64_t shares = std::min<int64_t>(threads, ceil_div(from.tiles(), block));
  const Spectrum in(kPoints, block, inputs);
  const Spectrum out(kPoints, block, outputs);
  const Spectrum sums(kPoints, inputs, outputs);
  const int64_t share_floats = sums.size + in.size + out.size;

  const auto run = [=](const Buffers& buffers) {
    buffers.pool.for_each(shares, [&](int64_t share, int) {
      float* sum = buffers.workspace + share * share_floats;
      float* x = sum + sums.size;
      float* dy = x + in.size;
      const int64_t first = from.tiles() * share / shares;
      const int64_t last = from.tiles() * (share + 1) / shares;
      for (int64_t begin = first; begin < last; begin += block) {
        const int64_t end = std::min(begin + block, last);
        from.to_spectrum<InputTransform>(buffers.inputs[0], begin, end, in, x);
        to.to_spectrum<OutputGradientTransform>(buffers.inputs[1], begin, end, out, dy);
        for (int64_t p = 0; p < kPoints; ++p) {
          multiply({inputs, out.row, end - begin, x + p * in.point, 1, in.row, dy + p * out.point,
                    panel_width(), out.row, sum + p * sums.point, sums.row, begin > first});
        }
      }
    });
    buffers.pool.for_ranges(inputs, grain_for(kPoints * outputs), [&](int64_t begin, int64_t end, int) {
      for (int64_t input = begin; input < end; ++input) {
        for_each_vector(outputs, [&](int64_t output, auto lanes) {
          // A tap that met only zeros comes out as rounding noise, which Adam would scale up to a full step.
          // So whatever is too small to tell from that noise becomes zero.
          Vector noise = zero();
          const auto read = [&](int i, int j) {
            const float* part = buffers.workspace + (6 * i + j) * sums.point + input * sums.row + output;
            Vector total = load(part);
            for (int64_t share = 1; share < shares; ++share) total += load(part + share * share_floats);
            noise = plus(noise,
                         FilterGradientTransform::kNoise[i] * FilterGradientTransform::kNoise[j] * 0x1p-22F,
                         hn::Abs(total));
            return total;
          };
          transform_tile<FilterGradientTransform>(read, [&](int i, int j, Vector value) {
            lanes.store(hn::IfThenZeroElse(hn::Lt(hn::Abs(value), noise), value),
                        buffers.outputs[0] + ((3 * i + j) * inputs + input) * outputs + output);
          });
        });
      }
    });
  };
  return {"conv2d_weight_gradient winograd", shares * share_floats, run};
}

}  // namespace

Kernel make_winograd(const KernelRequest& request) {
  const OpDef* op = request.node().op;
  if (op == &kConvWeightGradient) return weight_gradient(convolution_of(request), request.threads);
  if (op == &kConvInputGradient) return convolve<FourByFour>(convolution_of(request), true, request.threads);
  // The forward pass decides which side of a ReLU each value is on. On a blank background the exact answer is
  // zero or close to it, and rounding from elsewhere in a 4 x 4 tile would flip whole regions.
  return convolve<TwoByTwo>(convolution_of(request), false, request.threads);
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(make_winograd);
Kernel winograd_kernel(const KernelRequest& request) { return HWY_DYNAMIC_DISPATCH(make_winograd)(request); }

bool suits_winograd(const Convolution& conv) {
  const Window& window = conv.window;
  const bool applies = window.kernel == 3 && window.stride == 1 && window.dilation == 1 && conv.groups == 1;
  // With few channels the transforms cost more than they save; on tiny images most of a tile is waste.
  return applies && std::min(conv.x[3], conv.y[3]) >= 8 && std::min(conv.y[1], conv.y[2]) >= 3;
}

}  // namespace gradus::cpu
#endif
