#pragma once

#include "backends/cpu/kernel.h"

#include <map>

namespace gradus::cpu {

/// The packed forms of constant weights, which routines share. The constants must outlive it.
struct WeightCache {
  /// By the constant's numbers and the name of the layout.
  std::map<std::pair<const float*, std::string>, std::shared_ptr<const Memory>> packed;
  /// For each constant, how many steps of the latest routine read only its packed form.
  std::map<int, int> packed_reads;
};

/// A kernel's weights in the layout that it multiplies with. Those of a frozen program are packed once, when
/// the kernel is made. Any others are packed into the workspace by each run.
class PackedWeights {
 public:
  using Pack = std::function<void(const float* weights, float* packed, ThreadPool& pool)>;

  /// Whether the step's input at this position would be packed once.
  static bool are_frozen(const KernelRequest& request, int position);

  PackedWeights(const KernelRequest& request, int position, const std::string& layout, int64_t floats,
                Pack pack);

  int64_t workspace_floats() const { return frozen_ ? 0 : whole_lines(floats_); }
  /// At the start of a run. `place` has the workspace_floats().
  void pack(const Buffers& buffers, float* place) const {
    if (!frozen_) pack_(buffers.inputs[position_], place, buffers.pool);
  }
  const float* data(const float* place) const {
    return frozen_ ? reinterpret_cast<const float*>(frozen_->data()) : place;
  }

 private:
  int position_;
  int64_t floats_;
  Pack pack_;
  std::shared_ptr<const Memory> frozen_;
};

}  // namespace gradus::cpu
