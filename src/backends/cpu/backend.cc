#include "backends/cpu/backend.h"

#include "backends/cpu/compiler.h"
#include "base/error.h"
#include "base/machine.h"
#include "runtime/backend.h"

namespace gradus {
namespace cpu {
namespace {

class CpuBackend : public HostBackend {
 public:
  explicit CpuBackend(BackendResources resources) : resources_(std::move(resources)) {}

  std::unique_ptr<Executable> compile(const Program& program) override;
  int64_t planned_bytes() const override { return HostBackend::planned_bytes() + arena_.size(); }
  Footprint footprint(const Program& program) const override;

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

class CpuExecutable : public Executable {
 public:
  CpuExecutable(const Program& program, CpuBackend& backend)
      : backend_(backend),
        routine_(compile_routine(program, backend.pool().size(), backend.resources().working_limit)) {
    backend.reserve(routine_.arena_bytes());
  }

  PendingResults run(std::span<const Feed> feeds, std::span<const Tensor> outputs) override {
    const FlushSubnormals flush;
    const auto locate = [&](const Address& address) -> void* {
      return address.space == Address::Space::feed ? feeds[address.index].value.bytes().data()
                                                   : backend_.address(static_cast<int>(address.index));
    };
    routine_.run({backend_.arena(), std::ref(locate)}, outputs, backend_.pool(), backend_.profile());
    return {};
  }

 private:
  CpuBackend& backend_;
  Routine routine_;
};

Footprint CpuBackend::footprint(const Program& program) const {
  std::optional<Routine> routine = compile_routine(program, pool().size(), resources_.working_limit);
  const int64_t arena = routine->arena_bytes();
  return {heap_freed_by([&] { routine.reset(); }), arena};
}

std::unique_ptr<Executable> CpuBackend::compile(const Program& program) {
  // The compiler's scratch and the arena never hold pages at the same time: a new arena is untouched.
  arena_ = Memory(arena_.size());
  auto executable = std::make_unique<CpuExecutable>(program, *this);
  trim_heap();
  return executable;
}

}  // namespace
}  // namespace cpu

std::shared_ptr<Backend> cpu_backend_on(const BackendResources& resources) {
  return std::make_shared<cpu::CpuBackend>(resources);
}

std::shared_ptr<Backend> cpu_backend(const CpuOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    throw error("cpu_backend", "threads is {}, but must be from 0 to {}", options.threads, kMaxThreads);
  }
  return cpu_backend_on(
      {std::make_shared<ThreadPool>(options.threads > 0 ? options.threads : cpu_budget().threads)});
}

}  // namespace gradus
