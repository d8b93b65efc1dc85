#include "backends/cpu/kernels/product.h"

#include <algorithm>

#include "backends/cpu/kernel.h"
#include "backends/cpu/limits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/product.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/loop/math-inl.h"

// Highway has bf16's product only in further targets, for which every kernel would be compiled again. So the
// tiles alone get that instruction.
#if HWY_TARGET == HWY_AVX3
HWY_PUSH_ATTRIBUTES(HWY_TARGET_STR ",avx512bf16")
#else
HWY_BEFORE_NAMESPACE();
#endif
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

/// The accumulators of a tile take three quarters of the registers.
constexpr int kPanelVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
static_assert(kPanelWidth <= kMaxPanelWidth);

/// The part of a product that one strip of columns takes from one block of depth.
struct Strip {
  int64_t first_row, last_row, first_depth, depth, column;
  const float* b;
  bool accumulate;
};

/// What a's elements are, and how they are found.
enum class Terms : uint8_t { spaced, listed, native_bf16, imitated_bf16 };

/// Without hardware for them, the two terms in an element are multiplied in two passes.
template <Terms kTerms>
HWY_INLINE Vector term_of(Vector elements, int pass) {
  if constexpr (kTerms != Terms::imitated_bf16) return elements;
  return from_bits(hn::And(hn::ShiftLeftSame(bits_of(elements), 16 * pass), hn::Set(kWords, 0xFFFF0000)));
}

template <Terms kTerms>
HWY_INLINE Vector multiply_add(Vector left, Vector right, Vector sum) {
  if constexpr (kTerms != Terms::native_bf16) return hn::MulAdd(left, right, sum);
#if HWY_TARGET == HWY_AVX3
  sum.raw =
      _mm512_dpbf16_ps(sum.raw, reinterpret_cast<__m512bh>(left.raw), reinterpret_cast<__m512bh>(right.raw));
#endif
  return sum;
}

template <Terms kTerms, int kRows, int kVectors, class Lanes>
HWY_INLINE void multiply_tile(const Product& p, const Strip& strip, int64_t row, Lanes lanes) {
  constexpr bool kListed = kTerms == Terms::listed;
  fetch_some(p.prefetchers);
  Vector sums[kRows][kVectors] = {};
  const float* a[kRows];
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) a[i] = p.a + (kListed ? p.a_rows.list[row + i] : (row + i) * p.a_rows.step);
  const int64_t* depths = p.a_depths.list;
  const int64_t a_depth = p.a_depths.step;
  const int64_t b_depth = p.b_depth;
  for (int pass = 0; pass < (kTerms == Terms::imitated_bf16 ? 2 : 1); ++pass) {
    const float* b = strip.b;
#pragma GCC unroll 2
    for (int64_t k = strip.first_depth, end = k + strip.depth; k < end; ++k, b += b_depth) {
      const int64_t at = kListed ? depths[k] : k * a_depth;
      Vector right[kVectors];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) right[j] = term_of<kTerms>(lanes.load(b + j * kLanes), pass);
#pragma GCC unroll 6
      for (int i = 0; i < kRows; ++i) {
        // A number that only one FMA needs is broadcast by that instruction.
        const Vector left = term_of<kTerms>(kVectors == 1 ? splat(a[i][at]) : load_splat(a[i] + at), pass);
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j) sums[i][j] = multiply_add<kTerms>(left, right[j], sums[i][j]);
      }
    }
  }
  float* const c = p.c + strip.column;
  const Offsets c_rows = p.c_rows;
  const bool accumulate = strip.accumulate;
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    float* to = c + c_rows[row + i];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j)
      lanes.store(accumulate ? sums[i][j] + lanes.load(to + j * kLanes) : sums[i][j], to + j * kLanes);
  }
}

/// Returns the columns that it took.
template <Terms kTerms, int kVectors, class Lanes>
HWY_NOINLINE int64_t multiply_strip(const Product& p, const Strip& strip, Lanes lanes) {
  int64_t row = strip.first_row;
  const int64_t end = strip.last_row;
  // Fewer than four rows cannot keep the FMA units busy, so the last seven or eight go as four and the rest.
  for (; end - row > 8 || end - row == kProductRows; row += kProductRows)
    multiply_tile<kTerms, kProductRows, kVectors>(p, strip, row, lanes);
  for (; end - row >= 4 && end - row != 5; row += 4) multiply_tile<kTerms, 4, kVectors>(p, strip, row, lanes);
  if (end - row == 5) multiply_tile<kTerms, 5, kVectors>(p, strip, row, lanes);
  if (end - row == 3) multiply_tile<kTerms, 3, kVectors>(p, strip, row, lanes);
  if (end - row == 2) multiply_tile<kTerms, 2, kVectors>(p, strip, row, lanes);
  if (end - row == 1) multiply_tile<kTerms, 1, kVectors>(p, strip, row, lanes);
  return kVectors * kLanes;
}

template <Terms kTerms>
int64_t multiply_widest_strip(const Product& p, const Strip& strip) {
  const int64_t left = p.columns - strip.column;
  // An imitation is not worth compiling in every width.
  constexpr bool kTuned = kTerms != Terms::imitated_bf16;
  if constexpr (kTuned) {
    if (left >= kPanelWidth) return multiply_strip<kTerms, kPanelVectors>(p, strip, AllLanes{});
  }
  if (left >= 2 * kLanes) return multiply_strip<kTerms, 2>(p, strip, AllLanes{});
  if constexpr (kTuned) {
    if (left >= kLanes) return multiply_strip<kTerms, 1>(p, strip, AllLanes{});
  }
  return multiply_strip<kTerms, 1>(p, strip, SomeLanes{static_cast<size_t>(std::min(left, kLanes))});
}

template <Terms kTerms>
void multiply_block(const Product& p, Strip strip) {
  while (strip.column < p.columns) {
    strip.b = p.b + strip.column / kPanelWidth * p.b_panel + strip.first_depth * p.b_depth +
              strip.column % kPanelWidth;
    strip.column += multiply_widest_strip<kTerms>(p, strip);
  }
}

}  // namespace
}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

HWY_FLATTEN void pack_panels(const Panels& layout, const float* m, int64_t m_depth, int64_t m_column,
                             int64_t rows, int64_t columns, float* to) {
  const int64_t width = layout.width;
  const int64_t panel = layout.panel;
  if (m_column == 1) {
    for (int64_t k = 0; k < rows; ++k) {
      for (int64_t j = 0, at = k * width; j < columns; j += width, at += panel) {
        for_each_vector(std::min(width, columns - j), [&](int64_t i, auto lanes) {
          lanes.store(lanes.load(m + k * m_depth + j + i), to + at + i);
        });
      }
    }
    return;
  }
  for (int64_t j = 0; j < columns; j += kLanes) {
    float* column = to + layout.offset(0, j);
    const int64_t count = std::min(kLanes, columns - j);
    const auto transpose = [&](int64_t k, int64_t height, auto down, auto across) HWY_ATTR {
      transpose_block([&](int i)
                          HWY_ATTR { return i < count ? down.load(m + (j + i) * m_column + k) : zero(); },
                      [&](int i, Vector row) HWY_ATTR {
                        if (i < height) across.store(row, column + (k + i) * width);
                      });
    };
    for (int64_t k = 0; k < rows; k += kLanes) {
      const int64_t height = std::min(kLanes, rows - k);
      if (count == kLanes && height == kLanes) {
        transpose(k, kLanes, AllLanes{}, AllLanes{});
      } else {
        transpose(k, height, SomeLanes{static_cast<size_t>(height)}, SomeLanes{static_cast<size_t>(count)});
      }
    }
  }
}

void pack_halves(const float* from, int64_t count, int64_t half, float* to) {
  const auto lower = [](Vector x)
                         HWY_ATTR { return from_bits(hn::ShiftRight<16>(bits_of(round_to_bf16(x)))); };
  const int64_t both = count - half;
  for_each_vector(both, [&](int64_t i, auto lanes) HWY_ATTR {
    lanes.store(hn::Or(lower(lanes.load(from + i)), round_to_bf16(lanes.load(from + half + i))), to + i);
  });
  for_each_vector(half - both, [&](int64_t i, auto lanes) HWY_ATTR {
    lanes.store(lower(lanes.load(from + both + i)), to + both + i);
  });
}

int64_t target_panel_width() { return kPanelWidth; }

void multiply_blocks(const Product& p) {
  constexpr int64_t kCached = kFirstLevelFloats / 2;
  // So much of a panel stays in the first-level cache while the rows of a pass by. A wide one streams from
  // the second, which costs less than adding to c twice as often.
  constexpr int64_t kDepthBlock = std::max<int64_t>(kCached / kPanelWidth, 128);
  // While all of b stays there, a few rows at a time go through memory in order.
  const int64_t height =
      p.columns > kPanelWidth && p.depth * p.columns <= kCached ? 4 * kProductRows : p.rows;

  for (int64_t k = 0; k == 0 || k < p.depth; k += kDepthBlock) {
    for (int64_t row = 0; row < p.rows; row += height) {
      const Strip strip{row,     std::min(p.rows, row + height), k, std::min(kDepthBlock, p.depth - k), 0,
                        nullptr, p.accumulate || k > 0};
      if (p.is_bf16) {
        constexpr Terms kFastest = HWY_TARGET == HWY_AVX3 ? Terms::native_bf16 : Terms::imitated_bf16;
        bf16_hardware() == Bf16Hardware::none ? multiply_block<Terms::imitated_bf16>(p, strip)
                                              : multiply_block<kFastest>(p, strip);
      } else if (p.a_rows.list != nullptr) {
        multiply_block<Terms::listed>(p, strip);
      } else {
        multiply_block<Terms::spaced>(p, strip);
      }
    }
  }
}

void add_terms(const float* terms, int64_t count, int64_t stride, int64_t length, float* sum) {
  for_each_vector(length, [&](int64_t i, auto lanes) {
    Vector total = zero();
    for (int64_t term = 0; term < count; ++term) total += lanes.load(terms + term * stride + i);
    lanes.store(total, sum + i);
  });
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(target_panel_width);
HWY_EXPORT(multiply_blocks);
HWY_EXPORT(pack_panels);
HWY_EXPORT(pack_halves);
HWY_EXPORT(add_terms);

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(target_panel_width)(); }
void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_blocks)(product); }

void pack_bf16(const float* from, int64_t count, int64_t half, float* to) {
  HWY_DYNAMIC_DISPATCH(pack_halves)(from, count, half, to);
}

void add_up(const float* terms, int64_t count, int64_t size, float* sum, ThreadPool& pool) {
  pool.for_ranges(size, whole_lines(grain_for(count)), [&](int64_t begin, int64_t end, int) {
    HWY_DYNAMIC_DISPATCH(add_terms)(terms + begin, count, whole_lines(size), end - begin, sum + begin);
  });
}

Panels::Panels(int64_t rows, int64_t columns)
    : width(std::min(columns, panel_width())), panel(rows * width), size(ceil_div(columns, width) * panel) {}

void Panels::pack(const float* m, int64_t m_depth, int64_t m_column, int64_t rows, int64_t columns,
                  float* to) const {
  HWY_DYNAMIC_DISPATCH(pack_panels)(*this, m, m_depth, m_column, rows, columns, to);
}

}  // namespace gradus::cpu
#endif
