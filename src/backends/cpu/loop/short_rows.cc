#include "backends/cpu/loop/short_rows.h"

#include <algorithm>

#include "backends/cpu/loop/code.h"
#include "backends/cpu/loop/fold.h"
#include "backends/cpu/loop/geometry.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

constexpr int64_t kLongestShortPlane = 32;
/// Its sums are taken one element after the other, and would round too much if they were longer.
constexpr int64_t kMostSpreadElements = 4096;

class SpreadLoop {
 public:
  SpreadLoop(const Program& program, const Step& step)
      : inputs_(std::ssize(step.inputs)),
        tensors_(inputs_ + std::ssize(step.outputs)),
        count_(element_count(step.shape)),
        code_(generate_code(program, step, std::vector(tensors_, Cursor::stream))),
        slots_(code_.slot_count),
        bound_(code_.instructions.size()) {
    for (int64_t slot = 0; slot < tensors_; ++slot) {
      const int id = slot < inputs_ ? step.inputs[slot] : step.outputs[slot - inputs_];
      const Node& node = program.nodes[id];
      const int64_t size = element_count(node.type.shape);
      if (slot < inputs_ ? size == count_ : node.op->kind != OpKind::reduction) continue;
      Spread& spread = spread_.emplace_back(Spread{slot, size, {node.op == &kMax}});
      const Shape strides = broadcast_strides(node.type.shape, step.shape);
      for (int64_t i = 0; i < count_; ++i)
        spread.offsets.push_back(static_cast<uint16_t>(strided_offset(i, step.shape, strides)));
    }
  }

  const Code& code() const { return code_; }
  int64_t workspace_floats() const {
    return std::ssize(spread_) * whole_lines(count_) + (code_.slot_count - tensors_) * kLongestStrip;
  }

  void operator()(const Buffers& buffers) {
    std::ranges::copy(buffers.outputs, std::ranges::copy(buffers.inputs, slots_.begin()).out);
    float* scratch = buffers.workspace;
    for (const Spread& spread : spread_) {
      if (spread.slot < inputs_) {
        std::ranges::transform(spread.offsets, scratch,
                               [&](uint16_t at) { return buffers.inputs[spread.slot][at]; });
      } else {
        std::fill_n(scratch, count_, spread.fold.identity());
      }
      slots_[spread.slot] = scratch;
      scratch += whole_lines(count_);
    }
    for (int64_t slot = tensors_; slot < code_.slot_count; ++slot, scratch += kLongestStrip)
      slots_[slot] = scratch;

    bind_slots(code_, slots_.data(), bound_);
    run_code(bound_, count_, count_);
    for (const Spread& spread : spread_) {
      if (spread.slot < inputs_) continue;
      float* result = buffers.outputs[spread.slot - inputs_];
      std::fill_n(result, spread.size, spread.fold.identity());
      const float* term = slots_[spread.slot];
      for (const uint16_t at : spread.offsets) result[at] = spread.fold(result[at], *term++);
    }
  }

 private:
  struct Spread {
    int64_t slot, size;
    Fold fold;
    std::vector<uint16_t> offsets;  // In the tensor, for each element of the loop.
  };

  int64_t inputs_, tensors_, count_;
  Code code_;
  std::vector<Spread> spread_;
  std::vector<float*> slots_;
  std::vector<Bound> bound_;
};

}  // namespace

bool has_short_rows(const Program& program, const Step& loop) {
  if (element_count(loop.shape) > kMostSpreadElements || !loop.parts.empty()) return false;
  const Geometry geometry(program, loop);
  return !geometry.planes.empty() && geometry.rows * geometry.columns <= kLongestShortPlane;
}

Kernel short_rows_kernel(const KernelRequest& request) {
  const SpreadLoop loop(request.program, request.step);
  return {"short rows", loop.workspace_floats(), loop, loop.code().in_place};
}

}  // namespace gradus::cpu
