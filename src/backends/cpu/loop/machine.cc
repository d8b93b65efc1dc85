#include "backends/cpu/loop/machine.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ops/primitives.h"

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

Vector sine(Vector a) { return wave(a, false); }
Vector cosine(Vector a) { return wave(a, true); }
Vector rounded_down(Vector a) { return hn::Floor(a); }
Vector to_f32(Vector a) { return hn::ConvertTo(kFloats, as_ints(a)); }
Vector to_i32(Vector a) { return as_bits(hn::ConvertTo(kInts, hn::IfThenZeroElse(hn::IsNaN(a), a))); }

template <Vector (*kFunction)(Vector)>
HWY_FLATTEN void on_strip(float* strip) {
  for (int64_t i = 0; i < kStrip; i += kLanes) store(kFunction(load(strip + i)), strip + i);
}

struct StripFunction {
  const OpDef* op;
  void (*apply)(float* strip);
};

/// The kernel of each op of one input that has no opcode of its own.
constexpr auto kStripFunctions = std::to_array<StripFunction>({
    {&kExp, on_strip<exp>},
    {&kExpm1, on_strip<expm1>},
    {&kLog, on_strip<log>},
    {&kSin, on_strip<sine>},
    {&kCos, on_strip<cosine>},
    {&kTanh, on_strip<tanh>},
    {&kGelu, on_strip<gelu>},
    {&kGeluSlope, on_strip<gelu_slope>},
    {&kFloor, on_strip<rounded_down>},
    {&kRoundToFp16, on_strip<round_to_fp16>},
    {&kToF32, on_strip<to_f32>},
    {&kToI32, on_strip<to_i32>},
});

/// Long or rare instructions. They work through memory, which leaves the registers to the others.
HWY_NOINLINE void apply_slowly(Opcode opcode, float* accumulator, const float* operand) {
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
    default: return kStripFunctions[static_cast<int>(opcode) - static_cast<int>(first_function)].apply(accumulator);
  }
  // clang-format on
}

/// Where the machine stands. A short strip touches only its own elements of a stream.
template <bool kShort>
struct Strip {
  HWY_INLINE float* address(const Bound::Operand& operand) const {
    return operand.start + ((element & operand.stream) | (phase & operand.periodic));
  }
  HWY_INLINE const float* readable(const Bound::Operand& operand, float* padded) const {
    if (!kShort || operand.stream == 0) return address(operand);
    std::fill(std::copy_n(address(operand), length, padded), padded + kStrip, 0.0F);
    return padded;
  }

  int64_t element, phase, length;
};

/// Calls body(vector, offset) for each vector of the accumulator.
template <class Body>
HWY_INLINE void each(Vector* a, Body body) {
#pragma GCC unroll 16
  for (int k = 0; k < kVectors; ++k) body(a[k], k * kLanes);
}

/// The new accumulator, or for an opcode that writes, the new operand.
template <Opcode kOpcode>
HWY_INLINE Vector result(Vector a, const float* m, const float* second) {
  using enum Opcode;
  const auto operand = [m] { return HWY_NAMESPACE::load(m); };
  // clang-format off
  switch (kOpcode) {
    case load: return operand();
    case store: return a;
    case select: return hn::IfThenElse(hn::Gt(a, zero()), operand(), HWY_NAMESPACE::load(second));
    case add_product: return a + operand() * HWY_NAMESPACE::load(second);
    case add: case sum_into: return a + operand();
    case subtract: return a - operand();
    case subtract_reversed: return operand() - a;
    case multiply: return a * operand();
    case divide: return a / operand();
    case divide_reversed: return operand() / a;
    case maximum: case max_into: return HWY_NAMESPACE::maximum(a, operand());
    case minimum: return HWY_NAMESPACE::minimum(a, operand());
    case less: return one_where(hn::Lt(a, operand()));
    case less_reversed: return one_where(hn::Lt(operand(), a));
    case equal: return one_where(hn::Eq(a, operand()));
    case abs: return hn::Abs(a);
    case square: return a * a;
    case sqrt: return hn::Sqrt(a);
    case relu: return at_least(0, a);
    case relu6: return at_most(6, at_least(0, a));
    case sigmoid: return HWY_NAMESPACE::sigmoid(a);
    case round_to_bf16: return HWY_NAMESPACE::round_to_bf16(a);
    default: HWY_UNREACHABLE;
  }
  // clang-format on
}

template <Opcode kOpcode, bool kShort>
HWY_INLINE void compute(const Bound& instruction, const Strip<kShort>& strip, Vector* a) {
  HWY_ALIGN float padded[2][kShort ? kStrip : 1];
  const float* m = strip.readable(instruction.operand, padded[0]);
  const float* second = kOpcode == Opcode::select || kOpcode == Opcode::add_product
                            ? strip.readable(instruction.second, padded[1])
                            : m;
  if constexpr (kOpcode == Opcode::store || kOpcode == Opcode::sum_into || kOpcode == Opcode::max_into) {
    float* to = kShort ? padded[1] : strip.address(instruction.operand);
    each(a, [&](Vector& x, int64_t i) HWY_ATTR { store(result<kOpcode>(x, m + i, m), to + i); });
    if (kShort) std::copy_n(to, strip.length, strip.address(instruction.operand));
  } else {
    each(a, [&](Vector& x, int64_t i) HWY_ATTR { x = result<kOpcode>(x, m + i, second + i); });
  }
}

template <Opcode kOpcode, bool kShort>
HWY_INLINE void move_bf16(const Bound& instruction, const Strip<kShort>& strip, Vector* a) {
  const hn::Rebind<uint16_t, Floats> halves;
  uint16_t* const stream = reinterpret_cast<uint16_t*>(instruction.operand.start) + strip.element;
  uint16_t padded[kShort ? kStrip : 1] = {};
  uint16_t* const m = kShort ? padded : stream;
  if constexpr (kOpcode == Opcode::load_bf16) {
    if (kShort) std::copy_n(stream, strip.length, padded);
    each(a, [&](Vector& x, int64_t i) HWY_ATTR {
      x = from_bits(hn::ShiftLeft<16>(hn::PromoteTo(kWords, hn::LoadU(halves, m + i))));
    });
  } else {
    each(a, [&](Vector& x, int64_t i) HWY_ATTR {
      hn::StoreU(hn::TruncateTo(halves, hn::ShiftRight<16>(bits_of(round_to_bf16(x)))), halves, m + i);
    });
    if (kShort) std::copy_n(padded, strip.length, stream);
  }
}

template <Opcode kOpcode, bool kShort>
HWY_INLINE void execute(const Bound& instruction, const Strip<kShort>& strip, Vector* a) {
  if constexpr (moves_bf16(kOpcode)) {
    move_bf16<kOpcode>(instruction, strip, a);
  } else {
    compute<kOpcode>(instruction, strip, a);
  }
}

/// Carries out a superinstruction, and returns the instruction after it.
template <size_t kIndex, bool kShort>
HWY_INLINE const Bound* execute_superinstruction(const Bound* at, const Strip<kShort>& strip, Vector* a) {
  [&]<size_t... kAt>(std::index_sequence<kAt...>) HWY_ATTR {
    (execute<kSuperinstructions[kIndex].opcodes[kAt]>(at[kAt], strip, a), ...);
  }(std::make_index_sequence<kSuperinstructions[kIndex].length>());
  return at + kSuperinstructions[kIndex].length;
}

template <bool kShort, size_t... kIndex>
HWY_NOINLINE HWY_FLATTEN void run_strips(std::span<const Bound> code, int64_t begin, int64_t end,
                                         int64_t period, std::index_sequence<kIndex...>) {
  Strip<kShort> strip{begin, begin % period, end - begin};
  const int64_t advance = kStrip % period;
  Vector a[kVectors] = {};
  for (; strip.element < end; strip.element += kStrip) {
    for (const Bound* at = code.data(); at != code.data() + code.size();) {
      const size_t superinstruction = at->superinstruction;
      const bool known =
          ((superinstruction == kIndex && (at = execute_superinstruction<kIndex>(at, strip, a), true)) ||
           ...);
      if (known) continue;
      HWY_ALIGN float spilled[2][kStrip];
      each(a, [&](Vector& x, int64_t i) HWY_ATTR { store(x, spilled[0] + i); });
      apply_slowly(at->opcode, spilled[0], strip.readable(at->operand, spilled[1]));
      each(a, [&](Vector& x, int64_t i) HWY_ATTR { x = load(spilled[0] + i); });
      ++at;
    }
    strip.phase += advance - (strip.phase + advance >= period ? period : 0);
  }
}

}  // namespace

int function_number(const OpDef* op) {
  const auto* found = std::ranges::find(kStripFunctions, op, &StripFunction::op);
  if (found == kStripFunctions.end()) throw error("cpu back end", "has no kernel for {}", op->name);
  return static_cast<int>(found - kStripFunctions.begin());
}

void run_all_strips(std::span<const Bound> code, int64_t count, int64_t period) {
  const int64_t whole = count / kStrip * kStrip;
  constexpr auto kAll = std::make_index_sequence<kSuperinstructions.size()>();
  if (whole > 0) run_strips<false>(code, 0, whole, period, kAll);
  if (whole < count) run_strips<true>(code, whole, count, period, kAll);
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::cpu {

HWY_EXPORT(function_number);
HWY_EXPORT(run_all_strips);

Opcode function_opcode(const OpDef* op) {
  return static_cast<Opcode>(static_cast<int>(Opcode::first_function) +
                             HWY_DYNAMIC_DISPATCH(function_number)(op));
}

void run_code(std::span<const Bound> code, int64_t count, int64_t period) {
  HWY_DYNAMIC_DISPATCH(run_all_strips)(code, count, period);
}

}  // namespace gradus::cpu
#endif
