#include "backends/cpu/backend.h"

#include <cstring>

#include "backends/cpu/cost.h"
#include "backends/cpu/memory_plan.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/stopwatch.h"
#include "ops/primitives.h"
#include "passes/recompute.h"
#include "passes/simplify.h"
#include "runtime/backend.h"

namespace gradus {
namespace cpu {
namespace {

class CpuBackend : public HostBackend {
 public:
  explicit CpuBackend(BackendResources resources) : resources_(std::move(resources)) {}

  std::unique_ptr<Executable> compile(const Program& program) override;
  int64_t planned_bytes() const override { return HostBackend::planned_bytes() + arena_.size(); }

  ThreadPool& pool() const { return *resources_.pool; }
  Profile& profile() const { return *resources_.profile; }
  /// All programs share it, since nothing in it outlives a run.
  std::byte* arena() const { return arena_.data(); }
  void reserve(int64_t bytes) {
    if (bytes > arena_.size()) arena_ = Memory(bytes);
  }

 private:
  BackendResources resources_;
  Memory arena_;
};

/// A variable that is assigned another variable gets a copy of it, which no other store can change.
Program with_stores_copied(Program program) {
  for (Program::Store& store : program.stores) {
    if (program.nodes[storage_of(program, store.value)].op != &kVariable) continue;
    program.nodes.push_back(
        {.op = &kBroadcast, .inputs = {store.value}, .type = program.nodes[store.value].type});
    store.value = static_cast<int>(program.nodes.size()) - 1;
  }
  return program;
}

class CpuExecutable : public Executable {
 public:
  CpuExecutable(const Program& program, CpuBackend& backend)
      : backend_(backend),
        program_(with_stores_copied(recompute(simplify(program)))),
        steps_(fuse(program_)) {
    for (const Step& step : steps_) {
      kernels_.push_back(make_kernel({program_, step, backend.pool().size()}));
      pointers_.resize(std::max(pointers_.size(), step.inputs.size() + step.outputs.size()));
    }
    memory_ = plan_memory(program_, steps_, kernels_);
    backend.reserve(memory_.arena_bytes);
  }

  void run(std::span<const Feed> feeds, std::span<const Tensor> outputs) override {
    const FlushSubnormals flush;
    for (size_t time = 0; time < steps_.size(); ++time) run_step(time, feeds);
    set_accessible(backend_.arena(), memory_.arena_bytes, true);
    for (size_t i = 0; i < outputs.size(); ++i)
      copy_out(program_.outputs[i], outputs[i].bytes().data(), feeds);
    for (const auto [variable, value] : program_.stores) copy_out(value, backend_.address(variable), feeds);
  }

 private:
  void run_step(size_t time, std::span<const Feed> feeds) {
    const Step& step = steps_[time];
    const Kernel& kernel = kernels_[time];
    // Under the sanitizer, a kernel that strays from its own part of the arena is caught.
    set_accessible(backend_.arena(), memory_.arena_bytes, false);
    const auto open = [&](const Address& address, int64_t bytes) {
      float* start = locate(address, feeds);
      set_accessible(start, bytes, true);
      return start;
    };
    auto pointer = pointers_.begin();
    for (const std::vector<int>* ids : {&step.inputs, &step.outputs}) {
      for (const int id : *ids) *pointer++ = open(memory_.nodes[id], byte_count(program_.nodes[id].type));
    }
    const std::span all(pointers_.begin(), pointer);
    float* workspace = open(memory_.workspaces[time], kernel.workspace_floats * kElementBytes);

    const Stopwatch watch;
    kernel.run({all.first(step.inputs.size()), all.last(step.outputs.size()), workspace, backend_.pool()});
    if (backend_.profile().recording) record(backend_.profile(), program_, step, kernel, watch.seconds());
  }

  float* locate(const Address& address, std::span<const Feed> feeds) const {
    const auto bytes = [&] {
      switch (address.space) {
        case Address::Space::feed:
          return feeds[address.index].value.bytes().data();
        case Address::Space::variable:
          return backend_.address(static_cast<int>(address.index));
        case Address::Space::constant:
          return program_.nodes[address.index].attribute.get<Tensor>().bytes().data();
        default:
          return backend_.arena() + address.index;
      }
    };
    return reinterpret_cast<float*>(bytes());
  }

  void copy_out(int id, void* destination, std::span<const Feed> feeds) const {
    const void* source = locate(memory_.nodes[id], feeds);
    if (source != destination) std::memcpy(destination, source, byte_count(program_.nodes[id].type));
  }

  CpuBackend& backend_;
  Program program_;
  std::vector<Step> steps_;
  std::vector<Kernel> kernels_;
  MemoryPlan memory_;
  std::vector<float*> pointers_;
};

std::unique_ptr<Executable> CpuBackend::compile(const Program& program) {
  return std::make_unique<CpuExecutable>(program, *this);
}

}  // namespace
}  // namespace cpu

std::shared_ptr<Backend> cpu_backend_on(const BackendResources& resources) {
  return std::make_shared<cpu::CpuBackend>(resources);
}

std::shared_ptr<Backend> cpu_backend(const CpuOptions& options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw error("cpu_backend", "threads is {}, but must be from 0 to {}", options.threads, kMostThreads);
  }
  return cpu_backend_on(
      {std::make_shared<ThreadPool>(options.threads > 0 ? options.threads : cpu_budget().threads)});
}

}  // namespace gradus
