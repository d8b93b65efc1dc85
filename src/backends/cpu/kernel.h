#pragma once

#include <functional>
#include <span>
#include <string>

#include "base/shape.h"
#include "base/thread_pool.h"
#include "passes/fusion.h"
#include "runtime/profile.h"

namespace gradus::cpu {

/// Pointers to a step's tensors in one run. i32 tensors are passed as float pointers too.
struct Buffers {
  std::span<float* const> inputs;
  std::span<float* const> outputs;
  float* workspace;
  ThreadPool& pool;
  Profile& profile;
};

/// A step, compiled for its shapes. Running it allocates nothing.
struct Kernel {
  std::string method;  ///< For the profile, where an op has several.
  int64_t workspace_floats = 0;
  std::function<void(const Buffers&)> run;
  /// Pairs of an output and an input, by position, that may lie in the same memory.
  std::vector<std::pair<int, int>> in_place;
};

struct WeightCache;

/// What a kernel is made from.
struct KernelRequest {
  /// For a step that is no loop: its node, and the shapes that it reads and writes.
  const Node& node() const { return program.nodes[step.outputs[0]]; }
  const Shape& input(int position = 0) const { return program.shape(step.inputs[position]); }
  const Shape& output() const { return node().type.shape; }

  const Program& program;
  const Step& step;
  int threads;
  WeightCache* weights = nullptr;  ///< Only for a frozen program.
};

/// About how many elements are worth a job of their own.
inline constexpr int64_t kJobElements = 16384;

/// How many items of this size make up a job.
inline int64_t grain_for(int64_t elements_each) { return std::max<int64_t>(1, kJobElements / elements_each); }

/// Rounded up to whole cache lines, so that threads do not share one.
inline int64_t whole_lines(int64_t floats) { return round_up(floats, kCacheLine / kElementBytes); }

/// Picks the kernel by a rule of op and shape, never by timing: a run must repeat bit for bit.
Kernel make_kernel(const KernelRequest& request);

}  // namespace gradus::cpu
