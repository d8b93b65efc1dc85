// What the Highway kernels share. Like them, it is compiled once for each instruction set.
#if defined(GRADUS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_SIMD_INL_H
#undef GRADUS_SIMD_INL_H
#else
#define GRADUS_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::ScalableTag<int32_t>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr Ints kInts;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vector zero() { return hn::Zero(kFloats); }
HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, kFloats, to); }
/// The number is broadcast as an integer. As a float, it would take a turn on one of a Zen's arithmetic
/// units.
HWY_INLINE Vector load_splat(const float* from) {
  return hn::BitCast(kFloats, hn::Set(kInts, std::bit_cast<int32_t>(*from)));
}

/// The lanes of a vector that hold data: all of them, or the first few at the end of a row.
struct AllLanes {
  static HWY_INLINE Vector or_zero(Vector value) { return value; }
  static HWY_INLINE Vector load_or(Vector /*other*/, const float* from) { return load(from); }
  static HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
  static HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, kFloats, to); }
};

// Without masked loads, a partial vector takes several branches. Inlined into each unrolled kernel, they
// would be most of its code.
#undef GRADUS_PARTIAL_ACCESS
#if HWY_TARGET == HWY_SSE2
#define GRADUS_PARTIAL_ACCESS HWY_NOINLINE
#else
#define GRADUS_PARTIAL_ACCESS HWY_INLINE
#endif
struct SomeLanes {
  HWY_INLINE hn::Mask<Floats> mask() const { return hn::FirstN(kFloats, count); }
  HWY_INLINE Vector or_zero(Vector value) const { return hn::IfThenElseZero(mask(), value); }
  HWY_INLINE Vector load_or(Vector other, const float* from) const {
    return hn::IfThenElse(mask(), load(from), other);
  }
  /// Highway's LoadN branches on AVX2 too, although its masked load touches no lane that is left out.
  GRADUS_PARTIAL_ACCESS Vector load(const float* from) const {
    return HWY_TARGET == HWY_AVX2 ? hn::MaskedLoad(mask(), kFloats, from) : hn::LoadN(kFloats, from, count);
  }
  GRADUS_PARTIAL_ACCESS void store(Vector value, float* to) const { hn::StoreN(value, kFloats, to, count); }
  size_t count;
};

/// Calls body(offset, lanes) for each vector of a row of `count` floats.
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, Body body) {
  int64_t offset = 0;
  for (; offset + kLanes <= count; offset += kLanes) body(offset, AllLanes{});
  if (offset < count) body(offset, SomeLanes{static_cast<size_t>(count - offset)});
}

/// Transposes the square whose row i is read(i), and calls write(i, row) for the rows of the result.
template <class Read, class Write>
HWY_INLINE void transpose_block(Read read, Write write) {
  Vector rows[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) rows[i] = read(i);
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vector mixed[kLanes];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(kFloats, rows[i], rows[i + kLanes / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, rows[i], rows[i + kLanes / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) write(i, rows[i]);
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
