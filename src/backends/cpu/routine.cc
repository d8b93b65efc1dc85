#include "backends/cpu/routine.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cpu/cost.h"
#include "backends/cpu/loop/row_products.h"
#include "backends/cpu/packed_weights.h"
#include "base/stopwatch.h"
#include "graph/op_def.h"

namespace gradus::cpu {

Routine::Routine(Schedule schedule, int threads, WeightCache* weights)
    : program_(std::move(schedule.program)), steps_(fuse_row_products(program_, schedule.steps)) {
  for (const Step& step : steps_) {
    kernels_.push_back(make_kernel({program_, step, threads, weights}));
    pointers_.resize(std::max(pointers_.size(), step.inputs.size() + step.outputs.size()));
  }
  memory_ = plan_memory(program_, steps_, kernels_);
  if (weights == nullptr) return;
  const std::vector<int> uses = use_counts(program_);
  for (const auto [id, reads] : std::exchange(weights->packed_reads, {})) {
    if (reads < uses[id]) continue;
    program_.nodes[id].attribute = {};
    memory_.nodes[id] = {Address::Space::nowhere};
  }
}

bool Routine::can_share(int variable, int feed) const {
  const auto position_of = [&](const std::vector<int>& ids, Address address) {
    return static_cast<int>(std::ranges::find(ids, address, [&](int id) { return memory_.nodes[id]; }) -
                            ids.begin());
  };
  const Address source{Address::Space::feed, feed};
  const std::vector<int> results = program_.results();
  if (position_of(results, source) < std::ssize(results)) return false;
  for (size_t time = steps_.size(); time-- > 0;) {
    const Step& step = steps_[time];
    const int output = position_of(step.outputs, {Address::Space::variable, variable});
    for (int input = 0; input < std::ssize(step.inputs); ++input) {
      const bool allowed = std::ranges::count(kernels_[time].in_place, std::pair(output, input)) > 0;
      if (memory_.nodes[step.inputs[input]] == source && !allowed) return false;
    }
    if (output < std::ssize(step.outputs)) return true;
  }
  return false;
}

void Routine::run(const Places& places, std::span<const Tensor> outputs, ThreadPool& pool, Profile& profile) {
  for (size_t time = 0; time < steps_.size(); ++time) run_step(time, places, pool, profile);
  set_accessible(places.arena, memory_.arena_bytes, true);
  const auto copy_out = [&](int id, void* destination) {
    const void* source = locate(memory_.nodes[id], places);
    if (source != destination) std::memcpy(destination, source, byte_count(program_.nodes[id].type));
  };
  for (size_t i = 0; i < outputs.size(); ++i) copy_out(program_.outputs[i], outputs[i].bytes().data());
  for (const auto [variable, value] : program_.stores)
    copy_out(value, places.locate({Address::Space::variable, variable}));
}

void Routine::run_step(size_t time, const Places& places, ThreadPool& pool, Profile& profile) {
  const Step& step = steps_[time];
  const Kernel& kernel = kernels_[time];
  // Under the sanitizer, a kernel that strays from its own part of the arena is caught.
  // An exchange also works on what earlier ones have started.
  const bool exchanges = program_.nodes[step.outputs[0]].op->kind == OpKind::collective;
  set_accessible(places.arena, memory_.arena_bytes, exchanges);
  const auto open = [&](const Address& address, int64_t bytes) {
    float* start = locate(address, places);
    if (start != nullptr) set_accessible(start, bytes, true);
    return start;
  };
  auto pointer = pointers_.begin();
  for (const std::vector<int>* ids : {&step.inputs, &step.outputs}) {
    for (const int id : *ids) *pointer++ = open(memory_.nodes[id], byte_count(program_.nodes[id].type));
  }
  const std::span all(pointers_.begin(), pointer);
  float* workspace = open(memory_.workspaces[time], kernel.workspace_floats * kElementBytes);

  const Stopwatch watch;
  kernel.run({all.first(step.inputs.size()), all.last(step.outputs.size()), workspace, pool, profile});
  if (profile.recording && !step.stage) record(profile, program_, step, kernel, watch.seconds());
}

float* Routine::locate(const Address& address, const Places& places) const {
  if (address.space == Address::Space::nowhere) return nullptr;
  void* start = nullptr;
  if (address.space == Address::Space::arena) {
    start = places.arena + address.index;
  } else if (address.space == Address::Space::constant) {
    start = program_.nodes[address.index].attribute.get<Tensor>().bytes().data();
  } else {
    start = places.locate(address);
  }
  return static_cast<float*>(start);
}

}  // namespace gradus::cpu
