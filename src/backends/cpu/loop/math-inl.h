// Highway's elementary functions, extended to every float: infinities, NaN and arguments out of range.
#if defined(GRADUS_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_MATH_INL_H
#undef GRADUS_MATH_INL_H
#else
#define GRADUS_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <numbers>

#include "backends/cpu/loop/sigmoid.h"
#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

HWY_INLINE Vector keep_nan(Vector x, Vector y) { return hn::IfThenElse(hn::IsNaN(x), x, y); }
HWY_INLINE Vector maximum(Vector a, Vector b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(b)), b, a);
}
HWY_INLINE Vector minimum(Vector a, Vector b) {
  return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
}

// Both keep a NaN. x86's own instructions do so for their second operand.
HWY_INLINE Vector at_least(float least, Vector x) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2 ? hn::Max(splat(least), x) : maximum(splat(least), x);
}
HWY_INLINE Vector at_most(float most, Vector x) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2 ? hn::Min(splat(most), x) : minimum(splat(most), x);
}

/// The coefficients start with that of the highest power.
template <size_t kCount>
HWY_INLINE Vector polynomial(Vector x, const float (&coefficients)[kCount]) {
  Vector y = splat(coefficients[0]);
#pragma GCC unroll 8
  for (size_t i = 1; i < kCount; ++i) y = hn::MulAdd(y, x, splat(coefficients[i]));
  return y;
}

HWY_INLINE Vector sigmoid(Vector x) {
  using Constants = SigmoidConstants;
  x = at_most(Constants::kMost, at_least(Constants::kLeast, x));
  const Vector biased = hn::MulAdd(x, splat(Constants::kMinusLog2E), splat(Constants::kMagic));
  const Vector n = biased - splat(Constants::kMagic);
  const Vector r = hn::MulAdd(n, splat(Constants::kLn2Low), hn::MulAdd(n, splat(Constants::kLn2High), x));
  const Vector power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, biased)));
  return splat(1) / hn::MulAdd(polynomial(r, Constants::kSeries), power, splat(1));
}

/// 2^x for x from -127 to 127, by a minimax fit of 2^r for |r| <= 1/2. It gives 0 at -127.
// NOLINTBEGIN(modernize-use-std-numbers): a coefficient is near ln 2, but fitted.
HWY_INLINE Vector power_of_two(Vector x) {
  const Vector magic = splat(SigmoidConstants::kMagic);
  const Vector biased = x + magic;
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, biased))) *
         polynomial(x - (biased - magic),
                    {0.00132764874F, 0.0096755467F, 0.0555071328F, 0.240221196F, 0.693146967F, 1.00000007F});
}
// NOLINTEND(modernize-use-std-numbers)

/// The chance that a standard normal number is above t, for t from 0 to 6, by a fit of its logarithm. It is
/// off by about one rounding of 1/2.
HWY_INLINE Vector normal_tail(Vector t) {
  return power_of_two(polynomial(t, {6.11966094e-06F, -3.24829612e-05F, -0.00049469085F, 0.00750824355F,
                                     -0.0527846496F, -0.459120316F, -1.15111496F, -0.999999822F}));
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector t = at_most(6, hn::Abs(x));
  return hn::NegMulAdd(t, normal_tail(t), at_least(0, x));
}

HWY_INLINE Vector gelu_slope(Vector x) {
  constexpr float kLog2OfPeak = -1.32574806F;  // Of the normal density.
  const Vector t = at_most(6, hn::Abs(x));
  const Vector density =
      power_of_two(hn::MulAdd(t * t, splat(-std::numbers::log2e_v<float> / 2), splat(kLog2OfPeak)));
  const Vector below_zero = hn::NegMulAdd(t, density, normal_tail(t));
  return hn::IfThenElse(hn::Gt(x, zero()), splat(1) - below_zero, below_zero);
}

inline constexpr hn::RebindToUnsigned<Floats> kWords;
using Words = hn::Vec<decltype(kWords)>;
HWY_INLINE Words bits_of(Vector x) { return hn::BitCast(kWords, x); }
HWY_INLINE Vector from_bits(Words x) { return hn::BitCast(kFloats, x); }

/// The lower 16 bits of the result are zero, even in a NaN.
HWY_INLINE Vector round_to_bf16(Vector x) {
  const Words half = hn::Set(kWords, 0x7FFF) + hn::And(hn::ShiftRight<16>(bits_of(x)), hn::Set(kWords, 1));
  const Vector rounded = from_bits(hn::And(bits_of(x) + half, hn::Set(kWords, 0xFFFF0000)));
  return hn::IfThenElse(hn::IsNaN(x), splat(NAN), rounded);
}

/// A sum with 2^13 times the power of two below it keeps 11 of a number's 24 bits.
inline Vector round_to_fp16(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector magic = hn::Max(hn::And(size, splat(INFINITY)), splat(0x1p-14F)) * splat(0x1p13F);
  return hn::CopySign(hn::IfThenElse(hn::Ge(size, splat(65520)), splat(INFINITY), size + magic - magic), x);
}

inline Vector exp(Vector x) { return keep_nan(x, hn::Exp(kFloats, hn::Clamp(x, splat(-110), splat(100)))); }

inline Vector tanh(Vector x) { return keep_nan(x, hn::Tanh(kFloats, hn::Clamp(x, splat(-20), splat(20)))); }

inline Vector expm1(Vector x) {
  const Vector near_zero = hn::Expm1(kFloats, hn::Clamp(x, splat(-1), splat(1)));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(1)), near_zero, exp(x) - splat(1));
}

inline Vector log(Vector x) {
  const Vector infinity = hn::Inf(kFloats);
  const Vector positive = hn::IfThenElse(hn::Eq(x, infinity), x, hn::Log(kFloats, x));
  return hn::IfThenElse(hn::Gt(x, zero()), positive,
                        hn::IfThenElse(hn::Eq(x, zero()), hn::Neg(infinity), hn::NaN(kFloats)));
}

/// Highway reduces angles only up to 39000; the C library does the rest.
inline Vector wave(Vector x, bool cosine) {
  const auto in_reach = hn::Lt(hn::Abs(x), splat(39000));
  const Vector near = cosine ? hn::Cos(kFloats, x) : hn::Sin(kFloats, x);
  if (hn::AllTrue(kFloats, in_reach)) return near;
  float lanes[kLanes];
  store(x, lanes);
  for (float& lane : lanes) lane = cosine ? std::cos(lane) : std::sin(lane);
  return hn::IfThenElse(in_reach, near, load(lanes));
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
