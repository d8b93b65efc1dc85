#include "backends/cpu/backend.h"

#include "backends/cpu/routine.h"
#include "base/error.h"
#include "base/machine.h"
#include "ops/primitives.h"
#include "passes/normalized.h"
#include "passes/recompute.h"
#include "passes/rematerialize.h"
#include "passes/simplify.h"
#include "passes/stages.h"
#include "runtime/backend.h"

namespace gradus {
namespace cpu {
namespace {

class CpuBackend : public HostBackend {
 public:
  explicit CpuBackend(BackendResources resources) : resources_(std::move(resources)) {}

  std::unique_ptr<Executable> compile(const Program& program) override;
  int64_t planned_bytes() const override { return HostBackend::planned_bytes() + arena_.size(); }

  const BackendResources& resources() const { return resources_; }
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
    store.value = append(
        program.nodes, {.op = &kBroadcast, .inputs = {store.value}, .type = program.nodes[store.value].type});
  }
  return program;
}

Routine routine_of(const Program& given, const BackendResources& resources) {
  const int threads = resources.pool->size();
  const int64_t limit = resources.working_limit;
  const Schedule schedule = gather_stages(fuse(with_stores_copied(recompute(exploit_norms(simplify(given))))),
                                          threads, limit / 4 * 3);
  Routine best(schedule, threads);
  // Workspaces, packing and work in place make the arena differ from a budget, so ever lower ones are tried.

  const int64_t lowest = best.arena_bytes() / 32;
  for (int64_t budget = best.arena_bytes(); best.arena_bytes() > limit && budget > lowest;
       budget = budget * 15 / 16) {
    std::optional<Schedule> leaner = rematerialize(schedule, budget);
    if (!leaner) break;
    if (Routine routine(std::move(*leaner), threads); routine.arena_bytes() < best.arena_bytes())
      best = std::move(routine);
  }
  return best;
}

class CpuExecutable : public Executable {
 public:
  CpuExecutable(const Program& program, CpuBackend& backend)
      : backend_(backend), routine_(routine_of(program, backend.resources())) {
    backend.reserve(routine_.arena_bytes());
  }

  void run(std::span<const Feed> feeds, std::span<const Tensor> outputs) override {
    const FlushSubnormals flush;
    const auto locate = [&](const Address& address) -> void* {
      return address.space == Address::Space::feed ? feeds[address.index].value.bytes().data()
                                                   : backend_.address(static_cast<int>(address.index));
    };
    routine_.run({backend_.arena(), std::ref(locate)}, outputs, backend_.pool(), backend_.profile());
  }

 private:
  CpuBackend& backend_;
  Routine routine_;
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
