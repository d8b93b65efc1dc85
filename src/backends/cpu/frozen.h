#pragma once

#include <optional>

#include "backends/cpu/routine.h"

namespace gradus::cpu {

/// A forward pass whose weights are constants. Whatever depends on them alone is computed once, and they are
/// packed once. Three routines serve any batch size. In the first, a thread takes a few examples through the
/// whole network and waits for no other. In the second it takes one, and in the third all threads share one.
class FrozenPass {
 public:
  /// The two programs differ only in their batch size, which is 1 for the first. They have one feed, and no
  /// variables.
  FrozenPass(Program for_one, Program for_few, ThreadPool& pool);

  /// The outputs for a batch, each with a row for each example. One thread calls it at a time.
  std::vector<Tensor> run(const Tensor& batch);

  /// The memory that its runs work in.
  int64_t arena_bytes() const;

 private:
  /// A routine, and where its outputs go first.
  struct Runner {
    Runner(const Schedule& schedule, int threads, WeightCache& weights);
    int64_t examples() const { return outputs[0].shape()[0]; }
    void run(const Tensor& batch, int64_t first, const Memory& arena, ThreadPool& pool,
             std::span<const Tensor> results);

    Routine routine;
    std::vector<Tensor> outputs;
  };

  ThreadPool& pool_;
  ThreadPool alone_{1};
  std::vector<Runner> few_, one_;  // For each thread.
  std::optional<Runner> shared_;   // With several threads. It works in the first arena.
  std::vector<Memory> arenas_;
};

}  // namespace gradus::cpu
