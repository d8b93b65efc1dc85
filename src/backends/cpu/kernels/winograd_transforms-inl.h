// Winograd's F(m x m, 3 x 3): for a tile d of m + 2 pixels a side and a filter g, the m x m outputs are
//   y = A^T [(G g G^T) . (B^T d B)] A,   and so   dg = G^T [(A dy A^T) . (B^T d B)] G.
// Each struct applies one of the matrices to a column of vectors, whose lanes are channels.
#if defined(GRADUS_WINOGRAD_TRANSFORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_WINOGRAD_TRANSFORMS_INL_H
#undef GRADUS_WINOGRAD_TRANSFORMS_INL_H
#else
#define GRADUS_WINOGRAD_TRANSFORMS_INL_H
#endif

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

// F(4 x 4) evaluates polynomials at 0, a, -a, b, -b and infinity.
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

struct OutputTransform {  // A^T
  static constexpr int kIn = 6, kOut = 4;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    const Vector even_a = x[1] + x[2];
    const Vector even_b = x[3] + x[4];
    const Vector odd_a = (x[1] - x[2]) * splat(kA);
    const Vector odd_b = (x[3] - x[4]) * splat(kB);
    y[0] = x[0] + even_a + even_b;
    y[1] = odd_a + odd_b;
    y[2] = plus(even_a * splat(kAA), kBB, even_b);
    y[3] = plus(plus(x[5], kAA, odd_a), kBB, odd_b);
  }
};

struct OutputGradientTransform {  // A
  static constexpr int kIn = 4, kOut = 6;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    y[0] = x[0];
    at_both_signs(plus(x[0], kAA, x[2]), kA, plus(x[1], kAA, x[3]), y + 1);
    at_both_signs(plus(x[0], kBB, x[2]), kB, plus(x[1], kBB, x[3]), y + 3);
    y[5] = x[3];
  }
};

struct FilterTransform {  // G
  static constexpr int kIn = 3, kOut = 6;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    y[0] = x[0] * splat(kAtZero);
    at_both_signs(plus(x[0], kAA, x[2]) * splat(kAtA), kA * kAtA, x[1], y + 1);
    at_both_signs(plus(x[0], kBB, x[2]) * splat(kAtB), kB * kAtB, x[1], y + 3);
    y[5] = x[2];
  }
};

struct FilterGradientTransform {  // G^T
  static constexpr int kIn = 6, kOut = 3;
  /// The largest factor that each input meets.
  static constexpr float kNoise[] = {kAtZero, -kAtA, -kAtA, kBB* kAtB, kBB* kAtB, 1};
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    const Vector even_a = (x[1] + x[2]) * splat(kAtA);
    const Vector even_b = (x[3] + x[4]) * splat(kAtB);
    y[0] = plus(even_a + even_b, kAtZero, x[0]);
    y[1] = plus((x[1] - x[2]) * splat(kA * kAtA), kB * kAtB, x[3] - x[4]);
    y[2] = plus(plus(x[5], kAA, even_a), kBB, even_b);
  }
};

/// F(2 x 2) takes 4/9 of the direct method's multiplications, where F(4 x 4) takes 1/4. But each of its
/// outputs is computed from that output's window alone, and carries no rounding from the rest of the tile.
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
