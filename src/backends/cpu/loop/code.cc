#include "backends/cpu/loop/code.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/shape.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

/// The opcodes for when the accumulator holds the first input, and for when it holds the second.
struct Forms {
  Opcode forward;
  Opcode reversed = forward;
};

Forms forms_of(const OpDef* op, DType inputs) {
  using enum Opcode;
  static const std::map<const OpDef*, Forms> kOnFloats{{&kAdd, {add}},
                                                       {&kSubtract, {subtract, subtract_reversed}},
                                                       {&kMultiply, {multiply}},
                                                       {&kDivide, {divide, divide_reversed}},
                                                       {&kMaximum, {Opcode::maximum}},
                                                       {&kMinimum, {Opcode::minimum}},
                                                       {&kLess, {Opcode::less, less_reversed}},
                                                       {&kEqual, {Opcode::equal}},
                                                       {&kAbs, {Opcode::abs}},
                                                       {&kSquare, {Opcode::square}},
                                                       {&kSqrt, {Opcode::sqrt}},
                                                       {&kSigmoid, {Opcode::sigmoid}},
                                                       {&kRelu, {Opcode::relu}},
                                                       {&kRelu6, {Opcode::relu6}},
                                                       {&kRoundToBf16, {round_to_bf16}},
                                                       {&kSum, {sum_into}},
                                                       {&kMax, {max_into}}};
  static const std::map<const OpDef*, Forms> kOnIntegers{
      {&kAdd, {add_i32}},           {&kSubtract, {subtract_i32, subtract_i32_reversed}},
      {&kMultiply, {multiply_i32}}, {&kMaximum, {maximum_i32}},
      {&kMinimum, {minimum_i32}},   {&kLess, {less_i32, less_i32_reversed}},
      {&kEqual, {equal_i32}}};
  const auto& named = inputs == i32 ? kOnIntegers : kOnFloats;
  return named.contains(op) ? named.at(op) : Forms{function_opcode(op)};
}

class Generator {
 public:
  Generator(const Program& program, const Step& step, const std::vector<Cursor>& cursors)
      : program_(program) {
    for (const int id : step.inputs) in_memory_[id] = new_slot(cursors[code_.slot_count]);
    for (const int id : step.outputs) destinations_[id] = new_slot(cursors[code_.slot_count]);
    for (const int id : step.inputs) {
      if (is_bf16(id)) widen(id, in_memory_.at(id));
    }
    for (const int id : step.outputs) count_uses(id);
    for (const int id : step.outputs) {
      if (!in_memory_.contains(id)) compute(id);
    }
  }

  Code take_code() { return std::move(code_); }

 private:
  Slot new_slot(Cursor cursor) { return {static_cast<uint16_t>(code_.slot_count++), cursor}; }

  void emit(Opcode opcode, Slot operand = {}, Slot second = {}) {
    code_.instructions.push_back({opcode, operand, second});
  }

  bool is_bf16(int id) const { return program_.nodes[id].type.dtype == kStoredBf16; }

  /// Other instructions read a stream of bf16 through a temporary.
  void widen(int id, Slot stream) {
    emit(Opcode::load_bf16, stream);
    emit(Opcode::store, in_memory_[id] = new_slot(Cursor::fixed));
    held_ = id;
  }

  void count_uses(int id) {
    if (uses_[id]++ > 0 || in_memory_.contains(id)) return;
    for (const int input : program_.nodes[id].inputs) count_uses(input);
  }

  /// Leaves the node's value in memory.
  Slot operand(int id) {
    if (!in_memory_.contains(id)) compute(id);
    if (!in_memory_.contains(id)) keep(id);
    return in_memory_.at(id);
  }

  void keep(int id) {
    const auto destination = destinations_.find(id);
    emit(Opcode::store,
         in_memory_[id] = destination == destinations_.end() ? new_slot(Cursor::fixed) : destination->second);
  }

  /// Leaves the node's value in the accumulator.
  void compute(int id) {
    if (held_ == id) return;
    const Node& node = program_.nodes[id];
    if (in_memory_.contains(id)) {
      emit(Opcode::load, in_memory_.at(id));
    } else if (node.op->kind == OpKind::reduction) {
      compute(node.inputs[0]);
      emit(forms_of(node.op, f32).forward, destinations_.at(id));
      return;
    } else if (is_bf16(id) && destinations_.contains(id)) {
      compute(node.inputs[0]);
      emit(Opcode::store_bf16, destinations_.at(id));
      widen(id, destinations_.at(id));
    } else {
      apply(node);
      if (uses_[id] > 1 || destinations_.contains(id)) keep(id);
    }
    held_ = id;
  }

  /// Whether the node multiplies two values in memory, for one use.
  bool is_ready_product(int id) const {
    const Node& node = program_.nodes[id];
    return node.op == &kMultiply && node.type.dtype == f32 && uses_.at(id) == 1 && !in_memory_.contains(id) &&
           !destinations_.contains(id) &&
           std::ranges::all_of(node.inputs, [&](int x) { return in_memory_.contains(x); });
  }

  void apply(const Node& node) {
    const std::vector<int>& x = node.inputs;
    if (node.op == &kWhere) {
      const std::array choices{operand(x[1]), operand(x[2])};
      compute(x[0]);
      emit(Opcode::select, choices[0], choices[1]);
    } else if (node.op == &kAdd && (is_ready_product(x[0]) || is_ready_product(x[1]))) {
      const int product = is_ready_product(x[0]) ? 0 : 1;
      const std::vector<int>& factors = program_.nodes[x[product]].inputs;
      compute(x[1 - product]);
      emit(Opcode::add_product, in_memory_.at(factors[0]), in_memory_.at(factors[1]));
    } else if (x.size() == 1) {
      compute(x[0]);
      if (node.op != &kBroadcast) emit(forms_of(node.op, program_.nodes[x[0]].type.dtype).forward);
    } else {
      const Forms forms = forms_of(node.op, program_.nodes[x[0]].type.dtype);
      if (!in_memory_.contains(x[1])) compute(x[1]);
      const bool reversed = held_ == x[1] && in_memory_.contains(x[0]);
      const Slot other = operand(x[reversed ? 0 : 1]);
      compute(x[reversed ? 1 : 0]);
      emit(reversed ? forms.reversed : forms.forward, other);
    }
  }

  const Program& program_;
  Code code_;
  std::map<int, Slot> in_memory_;
  std::map<int, Slot> destinations_;
  std::map<int, int> uses_;
  int held_ = -1;
};

/// A value is kept if it has several uses, but those may all have found it in the accumulator.
void drop_unread_stores(std::vector<Instruction>& code, size_t first_temporary) {
  std::map<int, int> mentions;
  for (const Instruction& instruction : code) {
    ++mentions[instruction.operand.index];
    ++mentions[instruction.second.index];
  }
  std::erase_if(code, [&](const Instruction& instruction) {
    return instruction.operand.index >= first_temporary && mentions[instruction.operand.index] == 1;
  });
}

void find_superinstructions(std::span<Instruction> code) {
  for (size_t at = 0; at < code.size(); ++at) {
    const auto* const found =
        std::ranges::find_if(kSuperinstructions, [&](const Superinstruction& superinstruction) {
          return std::ranges::equal(code.subspan(at) | std::views::take(superinstruction.length),
                                    std::span(superinstruction.opcodes).first(superinstruction.length), {},
                                    &Instruction::opcode);
        });
    code[at].superinstruction = static_cast<uint8_t>(found - kSuperinstructions.begin());
  }
}

}  // namespace

Code generate_code(const Program& program, const Step& step, const std::vector<Cursor>& cursors) {
  Code code = Generator(program, step, cursors).take_code();
  drop_unread_stores(code.instructions, cursors.size());
  find_superinstructions(code.instructions);
  const int inputs = static_cast<int>(step.inputs.size());
  std::vector<bool> read_later(code.slot_count);
  for (const Instruction& instruction : std::views::reverse(code.instructions)) {
    const int output = instruction.operand.index - inputs;
    if (instruction.opcode == Opcode::store && output < std::ssize(step.outputs)) {
      for (int input = 0; input < inputs; ++input) {
        const bool alike =
            byte_count(program.nodes[step.inputs[input]].type) == byte_count({f32, step.shape});
        if (alike && !read_later[input]) code.in_place.emplace_back(output, input);
      }
    }
    // Only streams matter: only an input of the loop's full size can be overwritten.
    for (const Slot slot : {instruction.operand, instruction.second}) {
      if (slot.cursor == Cursor::stream) read_later[slot.index] = true;
    }
  }
  return code;
}

void bind_slots(const Code& code, float* const* slots, std::span<Bound> bound) {
  const auto bind = [&](Slot slot) {
    return Bound::Operand{slots[slot.index], slot.cursor == Cursor::stream ? -1 : 0,
                          slot.cursor == Cursor::periodic ? -1 : 0};
  };
  std::ranges::transform(code.instructions, bound.begin(), [&](const Instruction& instruction) {
    return Bound{instruction.opcode, instruction.superinstruction, bind(instruction.operand),
                 bind(instruction.second)};
  });
}

}  // namespace gradus::cpu
