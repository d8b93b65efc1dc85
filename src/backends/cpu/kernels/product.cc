#include "backends/cpu/kernels/product.h"

#include <algorithm>

#include "base/shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/product.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

/// The accumulators of a tile take three quarters of the registers.
constexpr int kPanelVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
/// So much of a panel stays in the first-level cache while the rows of a pass by.
constexpr int64_t kDepthBlock = 4096 / kPanelWidth;

template <int kRows, int kVectors, class Lanes>
HWY_INLINE void multiply_tile(const Product& p, const float* a, float* c, Lanes lanes) {
  Vector sums[kRows][kVectors] = {};
  const float* b = p.b;
  const int64_t a_row = p.a_row;
  const int64_t a_depth = p.a_depth;
  const int64_t b_depth = p.b_depth;
#pragma GCC unroll 2
  for (int64_t k = p.depth; k > 0; --k, a += a_depth, b += b_depth) {
    Vector right[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) right[j] = lanes.load(b + j * kLanes);
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      const Vector left = splat(a[i * a_row]);
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(left, right[j], sums[i][j]);
    }
  }
  const int64_t c_row = p.c_row;
  const bool accumulate = p.accumulate;
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i, c += c_row) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      lanes.store(accumulate ? sums[i][j] + lanes.load(c + j * kLanes) : sums[i][j], c + j * kLanes);
    }
  }
}

/// All rows, for the first kVectors vectors of columns.
template <int kVectors, class Lanes>
HWY_NOINLINE void multiply_strip(const Product& p, Lanes lanes) {
  int64_t row = 0;
  const auto take = [&]<int kRows>() __attribute__((always_inline)) {
    multiply_tile<kRows, kVectors>(p, p.a + row * p.a_row, p.c + row * p.c_row, lanes);
    row += kRows;
  };
  // Fewer than four rows cannot keep the FMA units busy, so the last eight go as four and four.
  while (p.rows - row >= kProductRows && p.rows - row != 8) take.template operator()<kProductRows>();
  while (p.rows - row >= 4) take.template operator()<4>();
  if (p.rows - row == 3) take.template operator()<3>();
  if (p.rows - row == 2) take.template operator()<2>();
  if (p.rows - row == 1) take.template operator()<1>();
}

/// to[k * to_row + j] = from[j * from_row + k], for k and j below 4.
HWY_INLINE void transpose_4x4(const float* from, int64_t from_row, float* to, int64_t to_row) {
  constexpr hn::FixedTag<float, 4> kFour;
  const auto row = [&](int j) { return hn::LoadU(kFour, from + j * from_row); };
  const auto store_pair = [&](auto even, auto odd, float* at) {
    hn::StoreU(hn::InterleaveLower(kFour, even, odd), kFour, at);
    hn::StoreU(hn::InterleaveUpper(kFour, even, odd), kFour, at + to_row);
  };
  const hn::Vec<decltype(kFour)> r[] = {row(0), row(1), row(2), row(3)};
  store_pair(hn::InterleaveLower(kFour, r[0], r[2]), hn::InterleaveLower(kFour, r[1], r[3]), to);
  store_pair(hn::InterleaveUpper(kFour, r[0], r[2]), hn::InterleaveUpper(kFour, r[1], r[3]), to + 2 * to_row);
}

}  // namespace

void pack_panels(const Panels& layout, const float* m, int64_t m_depth, int64_t m_column, int64_t columns,
                 float* to) {
  const int64_t depth = layout.depth;
  const int64_t width = layout.width;
  if (m_column == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; j += width) {
        for_each_vector(std::min(width, columns - j), [&](int64_t i, auto lanes) {
          lanes.store(lanes.load(m + k * m_depth + j + i), to + j * depth + k * width + i);
        });
      }
    }
    return;
  }
  for (int64_t j = 0; j < columns; j += 4) {
    const int64_t count = std::min<int64_t>(4, columns - j);
    float* column = to + layout.offset(0, j);
    int64_t k = 0;
    for (; count == 4 && k + 4 <= depth; k += 4)
      transpose_4x4(m + j * m_column + k, m_column, column + k * width, width);
    for (; k < depth; ++k) {
      for (int64_t i = 0; i < count; ++i) column[k * width + i] = m[(j + i) * m_column + k];
    }
  }
}

int64_t target_panel_width() { return kPanelWidth; }

void multiply_blocks(const Product& whole) {
  Product part = whole;
  for (int64_t k = 0; k < whole.depth; k += kDepthBlock) {
    part.depth = std::min(kDepthBlock, whole.depth - k);
    part.a = whole.a + k * whole.a_depth;
    part.accumulate = whole.accumulate || k > 0;
    for (int64_t j = 0; j < whole.columns;) {
      part.b = whole.b + j / kPanelWidth * whole.b_panel + k * whole.b_depth + j % kPanelWidth;
      part.c = whole.c + j;
      const int64_t left = whole.columns - j;
      if (left >= kPanelWidth) {
        multiply_strip<kPanelVectors>(part, AllLanes{});
        j += kPanelWidth;
      } else if (left >= 2 * kLanes) {
        multiply_strip<2>(part, AllLanes{});
        j += 2 * kLanes;
      } else if (left >= kLanes) {
        multiply_strip<1>(part, AllLanes{});
        j += kLanes;
      } else {
        multiply_strip<1>(part, SomeLanes{static_cast<size_t>(left)});
        j += left;
      }
    }
  }
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(target_panel_width);
HWY_EXPORT(multiply_blocks);
HWY_EXPORT(pack_panels);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(target_panel_width)(); }
void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_blocks)(product); }

Panels::Panels(int64_t rows, int64_t columns)
    : depth(rows),
      width(std::min(columns, panel_width())),
      panel(depth * width),
      size(ceil_div(columns, width) * panel) {}

void Panels::pack(const float* m, int64_t m_depth, int64_t m_column, int64_t first, int64_t last,
                  float* panels) const {
  HWY_DYNAMIC_DISPATCH(pack_panels)(*this, m + first * m_column, m_depth, m_column, last - first,
                                    panels + offset(0, first));
}

}  // namespace gradus::cpu
#endif
