// Highway's elementary functions, extended to every float: infinities, NaN and arguments out of range.
#if defined(GRADUS_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_MATH_INL_H
#undef GRADUS_MATH_INL_H
#else
#define GRADUS_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>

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

inline Vector exp(Vector x) { return keep_nan(x, hn::Exp(kFloats, hn::Clamp(x, splat(-110), splat(100)))); }
inline Vector sigmoid(Vector x) { return splat(1) / (splat(1) + exp(hn::Neg(x))); }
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
