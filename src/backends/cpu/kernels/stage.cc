#include <algorithm>
#include <utility>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/routine.h"
#include "passes/stages.h"

namespace gradus::cpu {
namespace {

/// Each tile is a job: one thread takes it through the whole stage, and waits for no other.
class StageRunner {
 public:
  explicit StageRunner(const KernelRequest& request)
      : inputs_(std::ssize(request.step.inputs)),
        tiles_(request.step.stage->tiles()),
        routines_(request.threads),
        profiles_(request.threads) {
    const Stage& stage = *request.step.stage;
    for (const Schedule& schedule : stage.schedules) {
      for (std::vector<Routine>& own : routines_) own.emplace_back(schedule, 1);
      arena_floats_ =
          std::max(arena_floats_, whole_lines(ceil_div(routines_[0].back().arena_bytes(), kElementBytes)));
    }
    workspace_floats_ = request.threads * arena_floats_;
    for (const std::vector<int>* ids : {&request.step.inputs, &request.step.outputs}) {
      for (const int id : *ids) {
        Use use{.size = element_count(request.program.shape(id))};
        if (stage.is_tiled[uses_.size()]) {
          use.stride = use.size / stage.examples * stage.tile_examples;
        } else if (ids == &request.step.outputs) {
          use.stride = whole_lines(use.size);
          use.terms = std::exchange(workspace_floats_, workspace_floats_ + tiles_ * use.stride);
        }
        uses_.push_back(use);
      }
    }
  }

  int64_t workspace_floats() const { return workspace_floats_; }
  bool can_share(int output, int input) const {
    const Use& written = uses_[inputs_ + output];
    return written.terms < 0 && written.stride == uses_[input].stride &&
           std::ranges::all_of(
               routines_[0], [&](const Routine& routine) { return routine.can_share(output, input); });
  }

  void run(const Buffers& buffers) {
    buffers.pool.for_each(tiles_, [&](int64_t tile, int thread) {
      const auto locate = [&](const Address& address) -> void* {
        const bool is_input = address.space == Address::Space::feed;
        const Use& use = uses_[address.index + (is_input ? 0 : inputs_)];
        if (use.terms >= 0) return buffers.workspace + use.terms + tile * use.stride;
        return (is_input ? buffers.inputs : buffers.outputs)[address.index] + tile * use.stride;
      };
      profiles_[thread].recording = buffers.profile.recording;
      Routine& routine = tile == tiles_ - 1 ? routines_[thread].back() : routines_[thread].front();
      routine.run(
          {reinterpret_cast<std::byte*>(buffers.workspace + thread * arena_floats_), std::ref(locate)}, {},
          alone_, profiles_[thread]);
    });
    for (size_t i = 0; i < buffers.outputs.size(); ++i) {
      const Use& use = uses_[inputs_ + i];
      if (use.terms >= 0)
        add_up(buffers.workspace + use.terms, tiles_, use.size, buffers.outputs[i], buffers.pool);
    }
    for (Profile& profile : profiles_) buffers.profile.take(profile, buffers.pool.size());
  }

 private:
  struct Use {
    int64_t size = 0;
    int64_t stride = 0;  // From one tile to the next.
    int64_t terms = -1;  // For a sum: where the tiles' terms lie in the workspace.
  };

  int64_t inputs_, tiles_, arena_floats_ = 0, workspace_floats_;
  std::vector<Use> uses_;                       // For each input, and then for each output.
  std::vector<std::vector<Routine>> routines_;  // Each thread has one for each of the stage's schedules.
  std::vector<Profile> profiles_;
  ThreadPool alone_{1};
};

}  // namespace

Kernel stage_kernel(const KernelRequest& request) {
  const auto runner = std::make_shared<StageRunner>(request);
  Kernel kernel{.workspace_floats = runner->workspace_floats(),
                .run = [runner](const Buffers& buffers) { runner->run(buffers); }};
  for (int output = 0; output < std::ssize(request.step.outputs); ++output) {
    for (int input = 0; input < std::ssize(request.step.inputs); ++input) {
      if (runner->can_share(output, input)) kernel.in_place.emplace_back(output, input);
    }
  }
  return kernel;
}

}  // namespace gradus::cpu
