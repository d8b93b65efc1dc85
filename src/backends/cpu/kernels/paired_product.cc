#include "backends/cpu/kernels/paired_product.h"

#include <algorithm>

#include "backends/cpu/limits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/paired_product.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

// A packed factor is a panel for each vector of lines: their scales, their sums of a0 a1, and then a vector
// for each term.
HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kScales = 0;
constexpr int64_t kPairSums = kLanes;
constexpr int64_t kTerms = 2 * kLanes;
constexpr int kTileRows = kLanes / 2;
static_assert(PairedFactor::kLineUnit % (2 * kLanes) == 0);

/// Copies the terms of `count` lines from `first` on, and fills the other lanes with zeros.
void gather(const PairedFactor& factor, int64_t first, int64_t count, float* terms) {
  const Offsets depths = factor.depths;
  int64_t k = 0;
  if (count > 0 && factor.lines.from(first).is_contiguous(count)) {
    const float* start = factor.start + factor.lines[first];
    for_each_vector(count, [&](int64_t, auto lanes) HWY_ATTR {
      for (; k < factor.depth; ++k) store(lanes.load(start + depths[k]), terms + k * kLanes);
    });
  } else if (count > 0 && depths.is_contiguous(factor.depth)) {
    const float* starts[kLanes];  // The last line stands in for those that are missing.
    for (int64_t i = 0; i < kLanes; ++i)
      starts[i] = factor.start + factor.lines[first + std::min(i, count - 1)] + depths[0];
    for (; k + kLanes <= factor.depth; k += kLanes) {
      transpose_block([&](int i) HWY_ATTR { return load(starts[i] + k); },
                      [&](int i, Vector term) HWY_ATTR { store(term, terms + (k + i) * kLanes); });
    }
  }
  std::fill(terms + k * kLanes, terms + round_up(factor.depth, 3) * kLanes, 0.0F);
  for (; k < factor.depth; ++k) {
    for (int64_t i = 0; i < count; ++i)
      terms[k * kLanes + i] = factor.start[factor.lines[first + i] + depths[k]];
  }
}

/// A power of two near each line's norm, or 0 for a line of zeros. It is the geometric mean of the largest
/// term and the sum of all, since squares could leave the range of a float.
Vector scales_of(const float* terms, int64_t triples) {
  Vector sum = zero();
  Vector largest = zero();
  for (const float* at = terms; at != terms + 3 * triples * kLanes; at += 3 * kLanes) {
    const Vector sizes[] = {hn::Abs(load(at)), hn::Abs(load(at + kLanes)), hn::Abs(load(at + 2 * kLanes))};
    sum += sizes[0] + sizes[1] + sizes[2];
    largest = hn::Max(largest, hn::Max(hn::Max(sizes[0], sizes[1]), sizes[2]));
  }
  const auto half = [](Vector x) HWY_ATTR { return hn::ShiftRight<1>(hn::BitCast(kInts, hn::Abs(x))); };
  const auto exponent = hn::And(half(sum) + half(largest), hn::Set(kInts, 0x7F800000));
  return hn::BitCast(kFloats, hn::Min(exponent, hn::BitCast(kInts, splat(0x1p126F))));
}

void balance(float* panel, int64_t triples) {
  float* at = panel + kTerms;
  const Vector scales = scales_of(at, triples);
  const Vector inverse = splat(1) / hn::Max(scales, splat(0x1p-126F));
  // Every other a0 and b0 changes its sign. Their product stays, and the sum of a0 a1 does not grow on a line
  // whose terms are all positive.
  Vector signed_inverse = inverse;
  Vector pair_sum = zero();
  for (int64_t triple = 0; triple < triples; ++triple, at += 3 * kLanes) {
    const Vector terms[] = {load(at) * signed_inverse, load(at + kLanes) * inverse,
                            load(at + 2 * kLanes) * inverse};
    for (int k = 0; k < 3; ++k) store(terms[k], at + k * kLanes);
    pair_sum = hn::MulAdd(terms[0], terms[1], pair_sum);
    signed_inverse = hn::Neg(signed_inverse);
  }
  store(scales, panel + kScales);
  store(pair_sum, panel + kPairSums);
}

/// Half a panel of a by two panels of b.
HWY_NOINLINE void multiply_paired_tile(const PairedProduct& p, const float* a, const float* b, int64_t panel,
                                       int64_t row, int64_t column) {
  fetch_some(p.prefetchers);
  Vector sums[kTileRows][2] = {};
  for (int64_t at = kTerms; at < panel; at += 3 * kLanes) {
    Vector right[2][3];
#pragma GCC unroll 6
    for (int j = 0; j < 6; ++j) right[j / 3][j % 3] = load(b + j / 3 * panel + at + j % 3 * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      const Vector left[] = {load_splat(a + at + i), load_splat(a + at + kLanes + i),
                             load_splat(a + at + 2 * kLanes + i)};
#pragma GCC unroll 2
      for (int j = 0; j < 2; ++j) {
        sums[i][j] = hn::MulAdd(left[0] + right[j][1], left[1] + right[j][0],
                                hn::MulAdd(left[2], right[j][2], sums[i][j]));
      }
    }
  }

  const int64_t rows = p.rows - row;
  const int64_t columns = p.columns - column;
  const Offsets c_rows = p.c_rows;
  const bool accumulate = p.accumulate;
  float* const c = p.c + column;
#pragma GCC unroll 8
  for (int i = 0; i < kTileRows; ++i) {
    if (i >= rows) break;
#pragma GCC unroll 2
    for (int j = 0; j < 2; ++j) {
      const Vector sum = sums[i][j] - (load_splat(a + kPairSums + i) + load(b + j * panel + kPairSums));
      // Lines that meet only in zeros leave rounding noise, which Adam would scale up to a full step.
      const Vector clean = hn::IfThenZeroElse(hn::Lt(hn::Abs(sum), splat(0x1p-22F)), sum);
      const Vector scaled = clean * load(b + j * panel + kScales);
      const auto finish = [&](auto lanes) HWY_ATTR {
        float* to = c + c_rows[row + i] + j * kLanes;
        lanes.store(hn::MulAdd(scaled, load_splat(a + kScales + i), accumulate ? lanes.load(to) : zero()),
                    to);
      };
      if (HWY_LIKELY(columns >= (j + 1) * kLanes)) {
        finish(AllLanes{});
      } else if (columns > j * kLanes) {
        finish(SomeLanes{static_cast<size_t>(columns - j * kLanes)});
      }
    }
  }
}

}  // namespace

HWY_FLATTEN void pack_paired_panels(const PairedFactor& given, float* to) {
  const PairedFactor factor = given;
  for (int64_t first = 0; first < round_up(factor.count, 2 * kLanes); first += kLanes) {
    float* panel = to + first * PairedFactor::floats_a_line(factor.depth);
    gather(factor, first, std::min(kLanes, factor.count - first), panel + kTerms);
    balance(panel, ceil_div(factor.depth, 3));
  }
}

void multiply_paired(const PairedProduct& p) {
  const int64_t line = PairedFactor::floats_a_line(p.depth);
  for (int64_t first = 0; first < p.rows; first += kLanes) {
    for (int64_t column = 0; column < p.columns; column += 2 * kLanes) {
      for (int64_t i = 0; i < std::min(kLanes, p.rows - first); i += kTileRows)
        multiply_paired_tile(p, p.a + first * line + i, p.b + column * line, line * kLanes, first + i,
                             column);
    }
  }
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(pack_paired_panels);
HWY_EXPORT(multiply_paired);

// With less of any size, packing costs more than pairing saves.
bool suits_pairing(int64_t rows, int64_t columns, int64_t depth) {
  return has_idle_adders() && std::min({rows, columns, depth}) >= 96;
}

void pack_paired(const PairedFactor& factor, float* to) {
  HWY_DYNAMIC_DISPATCH(pack_paired_panels)(factor, to);
}

void multiply(const PairedProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_paired)(product); }

}  // namespace gradus::cpu
#endif
