// Winograd's F(m x m, r x r): for a tile d of m + r - 1 pixels a side and a filter g, the m x m outputs are
//   y = A^T [(G g G^T) . (B^T d B)] A,   and so   dg = G^T [(A dy A^T) . (B^T d B)] G.
// Each struct applies one of the matrices to a column of vectors, whose lanes are channels.
#if defined(GRADUS_WINOGRAD_MATRICES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_WINOGRAD_MATRICES_INL_H
#undef GRADUS_WINOGRAD_MATRICES_INL_H
#else
#define GRADUS_WINOGRAD_MATRICES_INL_H
#endif

#include <array>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

// Tiles of six pixels evaluate polynomials at 0, a, -a, b, -b and infinity.
// These points round several times less than the usual 1 and 2, and their powers are exact floats.
inline constexpr float kA = 0.625F;
inline constexpr float kB = 1.5F;
inline constexpr float kAA = kA * kA;
inline constexpr float kBB = kB * kB;
// Lagrange's denominators, inverted.
inline constexpr float kAtZero = 1 / (kAA * kBB);
inline constexpr float kAtA = 1 / (2 * kAA * (kAA - kBB));
inline constexpr float kAtB = 1 / (2 * kBB * (kBB - kAA));

/// y + factor * x
HWY_INLINE Vector plus(Vector y, float factor, Vector x) { return hn::MulAdd(splat(factor), x, y); }
HWY_INLINE Vector minus(Vector y, float factor, Vector x) { return hn::NegMulAdd(splat(factor), x, y); }

/// y[0] = even + point * odd, and y[1] = even - point * odd.
HWY_INLINE void at_both_signs(Vector even, float point, Vector odd, Vector* y) {
  y[0] = plus(even, point, odd);
  y[1] = minus(even, point, odd);
}

struct InputTransform {  // B^T
  static constexpr int kIn = 6, kOut = 6;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    const Vector even = minus(x[4], kBB, x[2]);
    const Vector odd = minus(x[3], kBB, x[1]);
    y[0] = minus(even, kAA, minus(x[2], kBB, x[0]));
    at_both_signs(even, kA, odd, y + 1);
    at_both_signs(minus(x[4], kAA, x[2]), kB, minus(x[3], kAA, x[1]), y + 3);
    y[5] = minus(minus(x[5], kBB, x[3]), kAA, odd);
  }
};

/// x[first] + square * x[first + 2] + square^2 * x[first + 4] ..., below x[kCount].
template <int kCount>
HWY_INLINE Vector every_other(const Vector* x, int first, float square) {
  Vector sum = x[first];
  if (first + 2 < kCount) sum = plus(sum, square, x[first + 2]);
  if (first + 4 < kCount) sum = plus(sum, square * square, x[first + 4]);
  return sum;
}

HWY_INLINE Vector times(float factor, Vector x) { return factor == 1 ? x : splat(factor) * x; }

/// A, which evaluates a polynomial at the six points. For filters it is G, which also divides by Lagrange's
/// denominators.
template <int kCount, bool kForFilters>
struct Evaluation {
  static constexpr int kIn = kCount, kOut = 6;
  static constexpr float kScaleZero = kForFilters ? kAtZero : 1;
  static constexpr float kScaleA = kForFilters ? kAtA : 1;
  static constexpr float kScaleB = kForFilters ? kAtB : 1;

  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    y[0] = times(kScaleZero, x[0]);
    at_both_signs(times(kScaleA, every_other<kCount>(x, 0, kAA)), kA * kScaleA,
                  every_other<kCount>(x, 1, kAA), y + 1);
    at_both_signs(times(kScaleB, every_other<kCount>(x, 0, kBB)), kB * kScaleB,
                  every_other<kCount>(x, 1, kBB), y + 3);
    y[5] = x[kCount - 1];
  }

  /// A^T, or G^T. Only its first result takes x[0], and only its last takes x[5].
  struct Transposed {
    static constexpr int kIn = 6, kOut = kCount;
    static constexpr float kLargestAtB = kScaleB * std::array{1.0F, kB, kBB, kBB * kB, kBB * kBB}[kCount - 1];
    /// For filters: the largest factor that each input meets.
    static constexpr float kNoise[] = {kAtZero, -kAtA, -kAtA, kLargestAtB, kLargestAtB, 1};

    static HWY_INLINE void apply(const Vector* x, Vector* y) {
      const Vector at_a[] = {times(kScaleA, x[1] + x[2]), times(kA * kScaleA, x[1] - x[2])};
      const Vector at_b[] = {times(kScaleB, x[3] + x[4]), times(kB * kScaleB, x[3] - x[4])};
      y[0] = times(kScaleZero, x[0]) + at_a[0] + at_b[0];
      y[1] = kCount == 2 ? x[5] + at_a[1] + at_b[1] : at_a[1] + at_b[1];
#pragma GCC unroll 3
      for (int k = 2; k < kCount; ++k) {
        const float power_a = k < 4 ? kAA : kAA * kAA;
        const Vector part = k == kCount - 1 ? plus(x[5], power_a, at_a[k % 2]) : times(power_a, at_a[k % 2]);
        y[k] = plus(part, k < 4 ? kBB : kBB * kBB, at_b[k % 2]);
      }
    }
  };
};

/// F(2 x 2, 3 x 3) takes 4/9 of the direct method's multiplications, where F(4 x 4) takes 1/4. But each of
/// its outputs is computed from that output's window alone, and carries no rounding from the rest of the
/// tile.
struct TwoByTwo {
  struct Input {
    static constexpr int kIn = 4, kOut = 4;
    static HWY_INLINE void apply(const Vector* x, Vector* y) {
      y[0] = x[0] - x[2];
      y[1] = x[1] + x[2];
      y[2] = x[2] - x[1];
      y[3] = x[1] - x[3];
    }
  };
  struct Filter {
    static constexpr int kIn = 3, kOut = 4;
    static HWY_INLINE void apply(const Vector* x, Vector* y) {
      y[0] = x[0];
      at_both_signs((x[0] + x[2]) * splat(0.5F), 0.5F, x[1], y + 1);
      y[3] = x[2];
    }
  };
  struct Output {
    static constexpr int kIn = 4, kOut = 2;
    static HWY_INLINE void apply(const Vector* x, Vector* y) {
      y[0] = x[0] + x[1] + x[2];
      y[1] = x[1] - x[2] - x[3];
    }
  };
};

/// T x T^T, where x(i, j) is read(i, j), and write(i, j, value) takes the result.
template <class T, class Read, class Write>
HWY_INLINE void transform_tile(Read read, Write write) {
  Vector half[T::kOut][T::kIn];
#pragma GCC unroll 6
  for (int j = 0; j < T::kIn; ++j) {
    Vector x[T::kIn];
    Vector y[T::kOut];
#pragma GCC unroll 6
    for (int i = 0; i < T::kIn; ++i) x[i] = read(i, j);
    T::apply(x, y);
#pragma GCC unroll 6
    for (int i = 0; i < T::kOut; ++i) half[i][j] = y[i];
  }
#pragma GCC unroll 6
  for (int i = 0; i < T::kOut; ++i) {
    Vector y[T::kOut];
    T::apply(half[i], y);
#pragma GCC unroll 6
    for (int j = 0; j < T::kOut; ++j) write(i, j, y[j]);
  }
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
