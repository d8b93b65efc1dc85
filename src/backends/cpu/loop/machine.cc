#include "backends/cpu/loop/machine.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/loop/machine.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/loop/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {
namespace {

constexpr int kVectors = 8;
constexpr int64_t kStrip = kVectors * kLanes;
static_assert(kStrip <= kLongestStrip);

using IntVector = hn::Vec<Ints>;
HWY_INLINE IntVector as_ints(Vector x) { return hn::BitCast(kInts, x); }
HWY_INLINE Vector as_bits(IntVector x) { return hn::BitCast(kFloats, x); }
HWY_INLINE Vector one_where(hn::Mask<Floats> mask) { return hn::IfThenElseZero(mask, splat(1)); }
HWY_INLINE Vector one_where(hn::Mask<Ints> mask) { return one_where(hn::RebindMask(kFloats, mask)); }

/// Long or rare instructions. They work through memory, which leaves the registers to the others.
HWY_NOINLINE void apply_slowly(Opcode opcode, float* accumulator, const float* operand) {
  const auto unary = [&](auto function) {
    for (int64_t i = 0; i < kStrip; i += kLanes) store(function(load(accumulator + i)), accumulator + i);
  };
  const auto integers = [&](auto function) {
    for (int64_t i = 0; i < kStrip; i += kLanes)
      store(function(as_ints(load(accumulator + i)), as_ints(load(operand + i))), accumulator + i);
  };
  using enum Opcode;
  // clang-format off
  switch (opcode) {
    case add_i32: return integers([](auto a, auto m) { return as_bits(a + m); });
    case subtract_i32: return integers([](auto a, auto m) { return as_bits(a - m); });
    case subtract_i32_reversed: return integers([](auto a, auto m) { return as_bits(m - a); });
    case multiply_i32: return integers([](auto a, auto m) { return as_bits(a * m); });
    case maximum_i32: return integers([](auto a, auto m) { return as_bits(hn::Max(a, m)); });
    case minimum_i32: return integers([](auto a, auto m) { return as_bits(hn::Min(a, m)); });
    case less_i32: return integers([](auto a, auto m) { return one_where(hn::Lt(a, m)); });
    case less_i32_reversed: return integers([](auto a, auto m) { return one_where(hn::Lt(m, a)); });
    case equal_i32: return integers([](auto a, auto m) { return one_where(hn::Eq(a, m)); });
    case exp: return unary([](Vector a) { return HWY_NAMESPACE::exp(a); });
    case expm1: return unary([](Vector a) { return HWY_NAMESPACE::expm1(a); });
    case log: return unary([](Vector a) { return HWY_NAMESPACE::log(a); });
    case sin: return unary([](Vector a) { return wave(a, false); });
    case cos: return unary([](Vector a) { return wave(a, true); });
    case tanh: return unary([](Vector a) { return HWY_NAMESPACE::tanh(a); });
    case sigmoid: return unary([](Vector a) { return HWY_NAMESPACE::sigmoid(a); });
    case floor: return unary([](Vector a) { return hn::Floor(a); });
    case to_f32: return unary([](Vector a) { return hn::ConvertTo(kFloats, as_ints(a)); });
    case to_i32: return unary([](Vector a) { return as_bits(hn::ConvertTo(kInts, hn::IfThenZeroElse(hn::IsNaN(a), a))); });
    default: HWY_UNREACHABLE;
  }
  // clang-format on
}

/// Strips from `begin` to `end`. A short strip stands alone, and touches only its own elements of a stream.
template <bool kShort>
HWY_NOINLINE void run_strips(std::span<const Instruction> code, float* const* slots, int64_t begin,
                             int64_t end, int64_t period) {
  int64_t offsets[] = {0, begin, begin % period};  // By Cursor.
  const int64_t advance = kStrip % period;
  Vector a[kVectors] = {};
  HWY_ALIGN float spilled[kStrip];
  HWY_ALIGN float padded[2][kShort ? kStrip : 1] = {};
  const auto address = [&](Slot slot)
                           HWY_ATTR { return slots[slot.index] + offsets[static_cast<int>(slot.cursor)]; };
  const auto readable = [&](Slot slot, int which) HWY_ATTR -> const float* {
    if (!kShort || slot.cursor != Cursor::stream) return address(slot);
    return static_cast<float*>(std::memcpy(padded[which], address(slot), (end - begin) * sizeof(float)));
  };
  const auto each = [&](auto body) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int k = 0; k < kVectors; ++k) body(a[k], k * kLanes);
  };

  for (; offsets[1] < end; offsets[1] += kStrip) {
    for (const Instruction& instruction : code) {
      const float* m = readable(instruction.operand, 0);
      const auto set = [&](auto function) __attribute__((always_inline)) {
        each([&](Vector& x, int64_t i) { x = function(x, load(m + i)); });
      };
      const auto write = [&](auto function) __attribute__((always_inline)) {
        float* to = address(instruction.operand);
        each([&](Vector& x, int64_t i) { store(function(x, to + i), (kShort ? spilled : to) + i); });
        if (kShort) std::memcpy(to, spilled, (end - begin) * sizeof(float));
      };
      // clang-format off
      switch (instruction.opcode) {
        case Opcode::load: set([](Vector, Vector y) { return y; }); break;
        case Opcode::store: write([](Vector x, float*) { return x; }); break;
        case Opcode::sum_into: write([](Vector x, float* to) { return load(to) + x; }); break;
        case Opcode::max_into: write([](Vector x, float* to) { return maximum(load(to), x); }); break;
        case Opcode::add: set([](Vector x, Vector y) { return x + y; }); break;
        case Opcode::subtract: set([](Vector x, Vector y) { return x - y; }); break;
        case Opcode::subtract_reversed: set([](Vector x, Vector y) { return y - x; }); break;
        case Opcode::multiply: set([](Vector x, Vector y) { return x * y; }); break;
        case Opcode::divide: set([](Vector x, Vector y) { return x / y; }); break;
        case Opcode::divide_reversed: set([](Vector x, Vector y) { return y / x; }); break;
        case Opcode::maximum: set([](Vector x, Vector y) { return maximum(x, y); }); break;
        case Opcode::minimum: set([](Vector x, Vector y) { return minimum(x, y); }); break;
        case Opcode::less: set([](Vector x, Vector y) { return one_where(hn::Lt(x, y)); }); break;
        case Opcode::less_reversed: set([](Vector x, Vector y) { return one_where(hn::Lt(y, x)); }); break;
        case Opcode::equal: set([](Vector x, Vector y) { return one_where(hn::Eq(x, y)); }); break;
        case Opcode::abs: each([](Vector& x, int64_t) { x = hn::Abs(x); }); break;
        case Opcode::square: each([](Vector& x, int64_t) { x = x * x; }); break;
        case Opcode::sqrt: each([](Vector& x, int64_t) { x = hn::Sqrt(x); }); break;
        case Opcode::relu: each([](Vector& x, int64_t) { x = hn::IfThenZeroElse(hn::Lt(x, zero()), x); }); break;
        case Opcode::relu6: each([](Vector& x, int64_t) { x = keep_nan(x, hn::Clamp(x, zero(), splat(6))); }); break;
        case Opcode::select: {
          const float* other = readable(instruction.second, 1);
          each([&](Vector& x, int64_t i) { x = hn::IfThenElse(hn::Gt(x, zero()), load(m + i), load(other + i)); });
          break;
        }
        default:
          each([&](Vector& x, int64_t i) { store(x, spilled + i); });
          apply_slowly(instruction.opcode, spilled, m);
          each([&](Vector& x, int64_t i) { x = load(spilled + i); });
      }
      // clang-format on
    }
    offsets[2] += advance - (offsets[2] + advance >= period ? period : 0);
  }
}

}  // namespace

void run_all_strips(std::span<const Instruction> code, float* const* slots, int64_t count, int64_t period) {
  const int64_t whole = count / kStrip * kStrip;
  if (whole > 0) run_strips<false>(code, slots, 0, whole, period);
  if (whole < count) run_strips<true>(code, slots, whole, count, period);
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(run_all_strips);

void run_code(std::span<const Instruction> code, float* const* slots, int64_t count, int64_t period) {
  HWY_DYNAMIC_DISPATCH(run_all_strips)(code, slots, count, period);
}

}  // namespace gradus::cpu
#endif
