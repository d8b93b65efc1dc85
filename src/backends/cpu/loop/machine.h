#pragma once

#include <cstdint>
#include <span>

// A loop runs on a small machine with one accumulator: a strip of eight vectors, held in registers. It
// takes each strip through the whole code before the next, so every tensor is streamed once, and the cost
// of decoding an instruction is shared by 64 or 128 elements.
namespace gradus::cpu {

inline constexpr int64_t kLongestStrip = 128;

/// With a for the accumulator and m for the operand in memory.
enum class Opcode : uint8_t {
  load,      ///< a = m
  store,     ///< m = a
  sum_into,  ///< m += a
  max_into,  ///< m = max(m, a)
  select,    ///< a = a > 0 ? m : the second operand
  // a = a op m; those that end in "reversed" are m op a.
  add,
  subtract,
  subtract_reversed,
  multiply,
  divide,
  divide_reversed,
  maximum,
  minimum,
  less,
  less_reversed,
  equal,
  add_i32,
  subtract_i32,
  subtract_i32_reversed,
  multiply_i32,
  maximum_i32,
  minimum_i32,
  less_i32,
  less_i32_reversed,
  equal_i32,
  // a = op(a)
  abs,
  square,
  sqrt,
  exp,
  expm1,
  log,
  sin,
  cos,
  tanh,
  sigmoid,
  relu,
  relu6,
  floor,
  to_f32,
  to_i32,
};

/// Where in its slot an operand is read, for the strip that starts at element i.
enum class Cursor : uint8_t {
  fixed,     ///< At 0: a temporary, or one number repeated along a strip.
  stream,    ///< At i.
  periodic,  ///< At i % period, in a table of one row that goes on for a strip beyond its end.
};

struct Slot {
  uint16_t index = 0;
  Cursor cursor = Cursor::fixed;
};

struct Instruction {
  Opcode opcode;
  Slot operand;
  Slot second;
};

/// Runs the code over `count` elements. `slots` holds the address of each slot.
void run_code(std::span<const Instruction> code, float* const* slots, int64_t count, int64_t period);

}  // namespace gradus::cpu
