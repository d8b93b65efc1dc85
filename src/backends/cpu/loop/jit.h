#pragma once

#include <memory>

#include "backends/cpu/loop/code.h"

namespace gradus::cpu {

/// A loop's code as machine code, for x86-64 with AVX2 or AVX-512. Each element gets the same bits as from
/// the interpreter, but sums are taken in another order.
class CompiledLoop {
 public:
  /// For streams whose rows are `row_length` floats long. Returns null where only the interpreter serves: for
  /// rare opcodes, for rows that are not whole vectors, and on other CPUs.
  static std::shared_ptr<const CompiledLoop> compile(const Code& code, int64_t row_length);
  virtual ~CompiledLoop() = default;

  /// Runs over so many rows and columns from each slot's address. Tables are read where they lie. A periodic
  /// sum is added to a row, and a fixed one to a strip.
  virtual void run(float* const* slots, int64_t rows, int64_t columns) const = 0;
};

}  // namespace gradus::cpu
