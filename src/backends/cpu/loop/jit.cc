#include "backends/cpu/loop/jit.h"

#ifdef __x86_64__
#include <xbyak/xbyak_util.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "backends/cpu/limits.h"
#include "backends/cpu/loop/sigmoid.h"
#include "base/memory.h"
#include "base/shape.h"

// The generated code takes a block of rows at a time, and in it one vector of columns at a time. So that
// vector's tables and sums stay in registers while it goes down the rows. The next block is prefetched.
namespace gradus::cpu {
namespace {

using Xbyak::Operand;
using Xbyak::Reg64;
using Xbyak::Xmm;

bool can_compile(const Instruction& instruction) {
  using enum Opcode;
  constexpr std::array kCompiled{
      load,     store,  sum_into,        select, add_product, add,     subtract, subtract_reversed,
      multiply, divide, divide_reversed, square, sqrt,        sigmoid, relu,     relu6};
  if (moves_bf16(instruction.opcode))
    return instruction.opcode == load_bf16 || bf16_hardware() != Bf16Hardware::none;
  return std::ranges::count(kCompiled, instruction.opcode) > 0;
}

/// The slots that an instruction reads or writes.
std::vector<Slot> slots_of(const Instruction& instruction) {
  if (instruction.opcode == Opcode::select || instruction.opcode == Opcode::add_product)
    return {instruction.operand, instruction.second};
  return instruction.opcode < Opcode::abs ? std::vector{instruction.operand} : std::vector<Slot>();
}

class Assembler : public CompiledLoop, Xbyak::CodeGenerator {
 public:
  Assembler(const Code& code, int64_t row_length, int lanes)
      : CodeGenerator(kMostBytes, Xbyak::DontSetProtectRWE),
        lanes_(lanes),
        vector_bytes_(4 * lanes),
        is_flat_(std::ranges::none_of(code.instructions,
                                      [](const Instruction& instruction) {
                                        return instruction.operand.cursor == Cursor::periodic ||
                                               instruction.second.cursor == Cursor::periodic;
                                      })),
        pitch_(is_flat_ ? vector_bytes_ : static_cast<int>(4 * row_length)) {
    find_homes(code);
    emit_function(code);
    emit_constants();
    setProtectModeRE();
  }

  void run(float* const* slots, int64_t rows, int64_t columns) const override {
    const auto function = getCode<void (*)(float* const*, int64_t, int64_t)>();
    if (!is_flat_) return function(slots, rows * pitch_, 4 * columns);
    function(slots, 4 * rows * columns, vector_bytes_);
  }

 private:
  static constexpr size_t kMostBytes = 8192;
  /// So many rows are interleaved, which hides the latency of a long chain of instructions.
  static constexpr int kWays = 2;

  /// A register, or else a place on the stack.
  struct Cell {
    int vector = -1;
    int stack = -1;
  };
  /// Where a slot's current vector is: in a cell, or for a stream in its own memory.
  struct Home {
    enum class Kind : uint8_t { temporary, sum, table, stream, bf16_stream } kind;
    Cursor cursor;
    std::array<Cell, kWays> cells;  // For each way. Only a temporary's differ.
    std::optional<Reg64> pointer;
  };
  using Kind = Home::Kind;

  static Kind kind_of(Slot slot, Opcode first_use) {
    if (slot.cursor == Cursor::stream) return moves_bf16(first_use) ? Kind::bf16_stream : Kind::stream;
    if (first_use == Opcode::store) return Kind::temporary;
    return first_use == Opcode::sum_into ? Kind::sum : Kind::table;
  }

  Xmm vector(int number) const { return lanes_ == 16 ? Xmm(Xbyak::Zmm(number)) : Xmm(Xbyak::Ymm(number)); }

  Xmm accumulator() const { return vector(2 + way_); }
  Cell cell_of(int slot) const { return homes_.at(slot).cells[way_]; }

  /// Registers 0 and 1 are scratch, and each way has an accumulator. The others go to temporaries while they
  /// live, then to sums, and then to tables.
  void find_homes(const Code& code) {
    std::map<int, const Instruction*> last_use;
    int unused = 2 + kWays;
    for (const Instruction& instruction : code.instructions) {
      for (const Slot slot : slots_of(instruction)) {
        homes_.try_emplace(slot.index, Home{kind_of(slot, instruction.opcode), slot.cursor});
        last_use[slot.index] = &instruction;
      }
    }
    const auto new_cell = [&] {
      if (unused < 2 * lanes_) return Cell{.vector = unused++};
      return Cell{.stack = std::exchange(stack_bytes_, stack_bytes_ + vector_bytes_)};
    };
    std::vector<Home> freed;
    for (const Instruction& instruction : code.instructions) {
      for (const Slot slot : slots_of(instruction)) {
        Home& home = homes_.at(slot.index);
        if (home.kind != Kind::temporary) continue;
        if (instruction.opcode == Opcode::store && freed.empty()) {
          std::ranges::generate(home.cells, new_cell);
        } else if (instruction.opcode == Opcode::store) {
          home = freed.back();
          freed.pop_back();
        }
        if (last_use[slot.index] != &instruction) continue;
        last_use[slot.index] = nullptr;
        freed.push_back(home);
      }
    }
    for (const Kind kind : {Kind::sum, Kind::table}) {
      for (auto& [slot, home] : homes_) {
        if (home.kind == kind) home.cells.fill(new_cell());
      }
    }
  }

  /// Its arguments are the slots, the bytes of all rows, and the bytes that it takes of each.
  void emit_function(const Code& code) {
    constexpr int kCounters = 5;
    constexpr int kPointers = 5;
    Xbyak::util::StackFrame frame(this, 3, (kCounters + kPointers) | Xbyak::util::UseRBP,
                                  stack_bytes_ + vector_bytes_, false);
    slots_ = frame.p[0];
    at_ = frame.t[0];
    column_ = frame.t[1];
    const Reg64 end = frame.p[1];
    const Reg64 width = frame.p[2];
    const Reg64 block = frame.t[2];
    const Reg64 block_end = frame.t[3];
    const Reg64 ahead = frame.t[4];
    lea(rbp, ptr[rsp + vector_bytes_]);
    and_(rbp, -vector_bytes_);
    int pointers = 0;
    for (auto& [slot, home] : homes_) {
      if (home.kind != Kind::stream || pointers == kPointers) continue;
      home.pointer = frame.t[kCounters + pointers++];
      mov(*home.pointer, ptr[slots_ + 8 * slot]);
    }

    const int block_bytes = static_cast<int>(round_up(std::clamp(4096 / pitch_, 4, 16), kWays)) * pitch_;
    Xbyak::Label next_block;
    Xbyak::Label next_column;
    xor_(block, block);
    mov(ahead, block_bytes + 4 * kCacheLine);
    L(next_block);
    lea(block_end, ptr[block + block_bytes]);
    cmp(block_end, end);
    cmova(block_end, end);
    xor_(column_, column_);
    L(next_column);
    begin_column();
    lea(at_, ptr[block + column_]);
    for (const int ways : {kWays, 1}) {
      Xbyak::Label next_rows;
      Xbyak::Label done;
      const auto compare_with_end = [&] {
        lea(rax, ptr[at_ + (ways - 1) * pitch_]);
        cmp(rax, block_end);
      };
      compare_with_end();
      jae(done, T_NEAR);
      L(next_rows);
      emit_rows(code, ways, ahead);
      compare_with_end();
      jb(next_rows);
      L(done);
    }
    end_column();
    add(column_, vector_bytes_);
    cmp(column_, width);
    jb(next_column);
    mov(block, block_end);
    cmp(block, end);
    jb(next_block);
    vzeroupper();
    frame.close();
  }

  void emit_rows(const Code& code, int ways, const Reg64& ahead) {
    for (const auto& [slot, home] : homes_) {
      for (int offset = 0; home.pointer && offset < ways * vector_bytes_; offset += kCacheLine)
        prefetcht0(ptr[*home.pointer + ahead + offset]);
      if (home.kind == Kind::bf16_stream) prefetcht0(bf16_address(slot, ahead));
    }
    add(ahead, ways * vector_bytes_);
    for (const Instruction& instruction : code.instructions) {
      for (way_ = 0; way_ < ways; ++way_) emit(instruction);
    }
    way_ = 0;
    add(at_, ways * pitch_);
  }

  /// The current column of a table or a sum, in memory.
  Xbyak::Address column_of(int slot) {
    mov(rax, ptr[slots_ + 8 * slot]);
    return homes_.at(slot).cursor == Cursor::periodic ? ptr[rax + column_] : ptr[rax];
  }

  void begin_column() {
    for (const auto& [slot, home] : homes_) {
      if (home.kind != Kind::table && home.kind != Kind::sum) continue;
      const Xmm to = vector(std::max(cell_of(slot).vector, 0));
      if (home.kind == Kind::sum) {
        vxorps(to, to, to);
      } else if (home.cursor == Cursor::periodic) {
        vmovups(to, column_of(slot));
      } else {
        vbroadcastss(to, column_of(slot));
      }
      write(slot, to);
    }
  }

  void end_column() {
    for (const auto& [slot, home] : homes_) {
      if (home.kind != Kind::sum) continue;
      const Xmm sum = in_register(slot, vector(0));
      const Xbyak::Address total = column_of(slot);
      vaddps(vector(0), sum, total);
      vmovups(total, vector(0));
    }
  }

  /// For a slot without a register.
  Xbyak::Address address_of(int slot) {
    const Home& home = homes_.at(slot);
    if (home.kind != Kind::stream) return ptr[rbp + cell_of(slot).stack];
    if (!home.pointer) mov(rax, ptr[slots_ + 8 * slot]);
    return ptr[home.pointer.value_or(rax) + at_ + way_ * pitch_];
  }

  /// Where a stream of bf16 has the element that one of floats has at this offset.
  Xbyak::Address bf16_address(int slot, const Reg64& offset) {
    mov(rax, offset);
    shr(rax, 1);
    add(rax, ptr[slots_ + 8 * slot]);
    return ptr[rax + way_ * pitch_ / 2];
  }

  /// The slot's own register, or else the spare one, into which it is loaded.
  Xmm in_register(int slot, const Xmm& spare) {
    if (cell_of(slot).vector >= 0) return vector(cell_of(slot).vector);
    vmovups(spare, address_of(slot));
    return spare;
  }

  /// Calls use(operand) with the slot's register or address.
  template <class Use>
  void read(int slot, Use use) {
    if (cell_of(slot).vector >= 0) return use(vector(cell_of(slot).vector));
    use(address_of(slot));
  }

  void write(int slot, const Xmm& value) {
    const int own = cell_of(slot).vector;
    if (own < 0) vmovups(address_of(slot), value);
    if (own >= 0 && own != value.getIdx()) vmovaps(vector(own), value);
  }

  Xbyak::Address constant(float value) { return ptr[rip + constants_[value]]; }

  Xmm constant_in(const Xmm& spare, float value) {
    if (value == 0) vxorps(spare, spare, spare);
    if (value != 0) vmovups(spare, constant(value));
    return spare;
  }

  void emit_constants() {
    align(vector_bytes_);
    for (auto& [value, label] : constants_) {
      L(label);
      for (int lane = 0; lane < lanes_; ++lane) dd(std::bit_cast<uint32_t>(value));
    }
  }

  /// A load only notes where the accumulator's value is, and the next instruction reads it from there.
  void emit(const Instruction& instruction) {
    const int m = instruction.operand.index;
    const Xmm a = held_[way_];
    const Xmm result = accumulator();
    const Xmm scratch = vector(0);
    using enum Opcode;
    if (instruction.opcode != store && instruction.opcode != store_bf16 && instruction.opcode != sum_into)
      held_[way_] = result;
    // clang-format off
    switch (instruction.opcode) {
      case load: held_[way_] = in_register(m, result); return;
      case store: return write(m, a);
      case load_bf16: return emit_load_bf16(m);
      case store_bf16: return emit_store_bf16(m, a);
      case Opcode::add: return read(m, [&](const Operand& x) { vaddps(result, a, x); });
      case subtract: return read(m, [&](const Operand& x) { vsubps(result, a, x); });
      case multiply: return read(m, [&](const Operand& x) { vmulps(result, a, x); });
      case divide: return read(m, [&](const Operand& x) { vdivps(result, a, x); });
      case subtract_reversed: return vsubps(result, in_register(m, scratch), a);
      case divide_reversed: return vdivps(result, in_register(m, scratch), a);
      case square: return vmulps(result, a, a);
      case sqrt: return vsqrtps(result, a);
      case relu: return vmaxps(result, constant_in(scratch, 0), a);
      case relu6: return emit_clamp(a, 0, 6);
      case sigmoid: return emit_sigmoid(a);
      case select: return emit_select(a, m, instruction.second.index);
      default: break;
    }
    // clang-format on
    const Xmm operand = in_register(m, scratch);
    if (instruction.opcode == sum_into) {
      vaddps(operand, operand, a);
      return write(m, operand);
    }
    read(instruction.second.index, [&](const Operand& x) { vmulps(scratch, operand, x); });
    vaddps(result, a, scratch);
  }

  void emit_load_bf16(int slot) {
    vpmovzxwd(accumulator(), bf16_address(slot, at_));
    vpslld(accumulator(), accumulator(), 16);
  }

  void emit_store_bf16(int slot, const Xmm& a) {
    const Xmm half = lanes_ == 16 ? Xmm(ymm0) : xmm0;
    vcvtneps2bf16(half, a);
    vmovups(bf16_address(slot, at_), half);
  }

  /// With the value as their second operand, these instructions keep a NaN.
  void emit_clamp(const Xmm& a, float least, float most) {
    vmaxps(accumulator(), constant_in(vector(0), least), a);
    vminps(accumulator(), constant_in(vector(0), most), accumulator());
  }

  void emit_select(const Xmm& condition, int if_positive, int otherwise) {
    const Xmm zero = constant_in(vector(0), 0);
    if (lanes_ == 16) {
      vcmplt_oqps(k1, zero, condition);
    } else {
      vcmplt_oqps(zero, zero, condition);
    }
    const Xmm other = in_register(otherwise, vector(1));
    read(if_positive, [&](const Operand& x) {
      if (lanes_ == 16) return vblendmps(accumulator() | k1, other, x);
      vblendvps(accumulator(), other, x, zero);
    });
  }

  void emit_sigmoid(const Xmm& a) {
    const Xmm r = accumulator();
    const Xmm n = vector(1);
    emit_clamp(a, SigmoidConstants::kLeast, SigmoidConstants::kMost);
    const Xmm biased = constant_in(vector(0), SigmoidConstants::kMagic);
    vfmadd231ps(biased, r, constant(SigmoidConstants::kMinusLog2E));
    vsubps(n, biased, constant(SigmoidConstants::kMagic));
    vfmadd231ps(r, n, constant(SigmoidConstants::kLn2High));
    vfmadd231ps(r, n, constant(SigmoidConstants::kLn2Low));
    const Xmm series = constant_in(vector(1), SigmoidConstants::kSeries[0]);
    for (const float term : std::span(SigmoidConstants::kSeries).subspan(1))
      vfmadd213ps(series, r, constant(term));
    vpslld(biased, biased, 23);
    const Xmm one = constant_in(accumulator(), 1);
    vfmadd213ps(series, biased, one);
    vdivps(accumulator(), one, series);
  }

  int lanes_, vector_bytes_;
  bool is_flat_;  // Without periodic slots, each vector counts as a row.
  int pitch_;     // From row to row, in bytes.
  std::map<int, Home> homes_;
  std::map<float, Xbyak::Label> constants_;
  int stack_bytes_ = 0;
  int way_ = 0;                  // The one that is being emitted.
  std::array<Xmm, kWays> held_;  // For each way, the register that holds the accumulator's value.
  Reg64 slots_, at_, column_;
};

}  // namespace

std::shared_ptr<const CompiledLoop> CompiledLoop::compile(const Code& code, int64_t row_length) {
  constexpr int64_t kLongestRow = 1 << 24;  // So that offsets fit an instruction.
  const int lanes = row_length % 16 == 0 ? vector_lanes() : std::min(vector_lanes(), 8);
  if (lanes < 8 || row_length % lanes != 0 || row_length > kLongestRow ||
      !std::ranges::all_of(code.instructions, can_compile))
    return nullptr;

  // Layers and threads repeat a few loops many times, and each copy would take a page and a memory mapping.
  static std::mutex mutex;
  static std::map<std::vector<int64_t>, std::weak_ptr<const CompiledLoop>> in_use;
  std::vector<int64_t> key{row_length, lanes};
  for (const Instruction& instruction : code.instructions) {
    key.push_back(static_cast<int64_t>(instruction.opcode));
    for (const Slot slot : slots_of(instruction))
      key.push_back(4 * slot.index + static_cast<int>(slot.cursor));
  }
  const std::scoped_lock lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  if (std::shared_ptr<const CompiledLoop> known = in_use[key].lock()) return known;
  try {
    const auto compiled = std::make_shared<const Assembler>(code, row_length, lanes);
    in_use[key] = compiled;
    return compiled;
  } catch (const Xbyak::Error&) {
    return nullptr;  // The code is too long, or the system forbids generated code.
  }
}

}  // namespace gradus::cpu

#else
std::shared_ptr<const gradus::cpu::CompiledLoop> gradus::cpu::CompiledLoop::compile(const Code&, int64_t) {
  return nullptr;
}
#endif
