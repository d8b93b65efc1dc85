#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace gradus {
struct OpDef;
}

// A loop runs on a small machine with one accumulator: a strip of eight vectors, held in registers. It
// takes each strip through the whole code before the next, so every tensor is streamed once, and the cost
// of decoding an instruction is shared by 64 or 128 elements.
namespace gradus::cpu {

inline constexpr int64_t kLongestStrip = 128;

/// With a for the accumulator and m for the operand in memory.
enum class Opcode : uint8_t {
  load,         ///< a = m
  store,        ///< m = a
  load_bf16,    ///< a = m, for a stream of bf16
  store_bf16,   ///< m = a, rounded into such a stream
  sum_into,     ///< m += a
  max_into,     ///< m = max(m, a)
  select,       ///< a = a > 0 ? m : the second operand
  add_product,  ///< a += m * the second operand, rounded twice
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
  sigmoid,
  relu,
  relu6,
  round_to_bf16,
  first_function,  ///< This one and all higher numbers come from function_opcode().
};

constexpr bool moves_bf16(Opcode opcode) {
  return opcode == Opcode::load_bf16 || opcode == Opcode::store_bf16;
}

/// The opcode of an op of one input that has no name above. It is computed through memory.
Opcode function_opcode(const OpDef* op);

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

/// Instructions that often follow each other, and are decoded as one. They compute what they would apart.
struct Superinstruction {
  constexpr Superinstruction(std::initializer_list<Opcode> all) : length(all.size()) {
    std::ranges::copy(all, opcodes.begin());
  }
  std::array<Opcode, 4> opcodes{};
  size_t length;
};

/// The longest first. An opcode that starts none is carried out through memory.
inline constexpr auto kSuperinstructions = [] {
  using enum Opcode;
  // clang-format off
  return std::to_array<Superinstruction>({
      {load, subtract, multiply, add}, {store, sum_into, multiply, sum_into}, {store, load, select, store},
      {load, add_product, store}, {sum_into, square, sum_into}, {subtract_reversed, multiply, select},
      {load, add_product}, {load, add}, {load, subtract}, {load, multiply}, {add_product, store}, {add, store},
      {multiply, store}, {relu, store}, {relu6, store}, {multiply, multiply}, {multiply, sum_into},
      {load}, {store}, {sum_into}, {max_into}, {select}, {add_product}, {add}, {subtract}, {subtract_reversed}, {multiply},
      {divide}, {divide_reversed}, {maximum}, {minimum}, {less}, {less_reversed}, {equal}, {abs}, {square},
      {sqrt}, {relu}, {relu6}, {sigmoid}, {round_to_bf16}, {load_bf16}, {store_bf16}});
  // clang-format on
}();

struct Instruction {
  Opcode opcode;
  Slot operand;
  Slot second;
  uint8_t superinstruction = kSuperinstructions.size();  ///< The one that starts here.
};

/// An instruction with the addresses of its slots, so that finding an operand takes one load and no branch.
struct Bound {
  struct Operand {
    float* start;
    int32_t stream, periodic;  ///< All ones for its own cursor, and else zero.
  };
  Opcode opcode;
  uint8_t superinstruction;
  Operand operand, second;
};

/// Runs the code over `count` elements.
void run_code(std::span<const Bound> code, int64_t count, int64_t period);

}  // namespace gradus::cpu
