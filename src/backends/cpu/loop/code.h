#pragma once

#include "backends/cpu/loop/machine.h"
#include "passes/fusion.h"

namespace gradus::cpu {

/// A loop's instructions. Its slots are the step's inputs, then its outputs, then temporaries.
struct Code {
  std::vector<Instruction> instructions;
  int slot_count = 0;
  /// Pairs of an output and an input that is read for the last time before that output is written.
  std::vector<std::pair<int, int>> in_place;
};

/// `cursors` holds the cursor of each input and output.
Code generate_code(const Program& program, const Step& step, const std::vector<Cursor>& cursors);

/// Gives each instruction the addresses of its slots, for the interpreter.
void bind_slots(const Code& code, float* const* slots, std::span<Bound> bound);

}  // namespace gradus::cpu
