#pragma once

#include "backends/cpu/memory_plan.h"

namespace gradus::cpu {

/// A program, with a kernel for each of its steps and a place for each of its tensors.
class Routine {
 public:
  /// Finds a feed or a variable.
  using Locate = std::function<void*(const Address&)>;
  struct Places {
    std::byte* arena;
    const Locate& locate;
  };

  /// With a cache, constant weights are packed now, and the routine keeps only that form of them.
  Routine(Schedule schedule, int threads, WeightCache* weights = nullptr);

  int64_t arena_bytes() const { return memory_.arena_bytes; }
  /// Whether the variable may alias the feed: each read of the feed comes before the store.
  bool can_share(int variable, int feed) const;

  /// Runs the steps, fills the outputs and makes the stores.
  void run(const Places& places, std::span<const Tensor> outputs, ThreadPool& pool, Profile& profile);

 private:
  void run_step(size_t time, const Places& places, ThreadPool& pool, Profile& profile);
  float* locate(const Address& address, const Places& places) const;

  Program program_;
  std::vector<Step> steps_;
  std::vector<Kernel> kernels_;
  MemoryPlan memory_;
  std::vector<float*> pointers_;
};

}  // namespace gradus::cpu
