#include <algorithm>
#include <optional>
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
        tiles_(request.step.stage->tiles),
        profiles_(request.threads) {
    const Stage& stage = *request.step.stage;
    const auto floats_of = [](const Routine& routine) {
      return whole_lines(ceil_div(routine.arena_bytes(), kElementBytes));
    };
    routines_.reserve(request.threads);
    for (int thread = 0; thread < request.threads; ++thread)
      routines_.emplace_back(stage.schedules.front(), 1);
    arena_floats_ = floats_of(routines_[0]);
    if (stage.rest() > 0) rest_.emplace(stage.schedules.back(), request.threads);
    workspace_floats_ = std::max(request.threads * arena_floats_, rest_ ? floats_of(*rest_) : 0);
    for (const std::vector<int>* ids : {&request.step.inputs, &request.step.outputs}) {
      for (const int id : *ids) {
        Use use{.size = byte_count(request.program.nodes[id].type) / kElementBytes};
        if (stage.is_tiled[uses_.size()]) {
          use.stride = use.size / stage.examples * stage.tile_examples;
        } else if (ids == &request.step.outputs) {
          use.stride = whole_lines(use.size);
          use.terms = std::exchange(workspace_floats_, workspace_floats_ + terms() * use.stride);
        }
        uses_.push_back(use);
      }
    }
  }

  int64_t workspace_floats() const { return workspace_floats_; }
  bool can_share(int output, int input) const {
    const Use& written = uses_[inputs_ + output];
    return written.terms < 0 && written.stride == uses_[input].stride &&
           routines_[0].can_share(output, input) && (!rest_ || rest_->can_share(output, input));
  }

  void run(const Buffers& buffers) {
    // The rest lies where one more tile would start.
    const auto run_tile = [&](Routine& routine, int64_t tile, float* arena, ThreadPool& pool,
                              Profile& profile) {
      const auto locate = [&](const Address& address) -> void* {
        const bool is_input = address.space == Address::Space::feed;
        const Use& use = uses_[address.index + (is_input ? 0 : inputs_)];
        if (use.terms >= 0) return buffers.workspace + use.terms + tile * use.stride;
        return (is_input ? buffers.inputs : buffers.outputs)[address.index] + tile * use.stride;
      };
      routine.run({reinterpret_cast<std::byte*>(arena), std::ref(locate)}, {}, pool, profile);
    };
    buffers.pool.for_each(tiles_, [&](int64_t tile, int thread) {
      profiles_[thread].recording = buffers.profile.recording;
      run_tile(routines_[thread], tile, buffers.workspace + thread * arena_floats_, alone_,
               profiles_[thread]);
    });
    if (rest_) run_tile(*rest_, tiles_, buffers.workspace, buffers.pool, buffers.profile);
    for (size_t i = 0; i < buffers.outputs.size(); ++i) {
      const Use& use = uses_[inputs_ + i];
      if (use.terms >= 0)
        add_up(buffers.workspace + use.terms, terms(), use.size, buffers.outputs[i], buffers.pool);
    }
    for (Profile& profile : profiles_) buffers.profile.take(profile, buffers.pool.size());
  }

 private:
  struct Use {
    int64_t size = 0;    // In floats.
    int64_t stride = 0;  // From one tile to the next.
    int64_t terms = -1;  // For a sum: where the tiles' terms lie in the workspace.
  };

  int64_t terms() const { return tiles_ + (rest_ ? 1 : 0); }

  int64_t inputs_, tiles_, arena_floats_ = 0, workspace_floats_;
  std::vector<Use> uses_;          // For each input, and then for each output.
  std::vector<Routine> routines_;  // One for each thread.
  std::optional<Routine> rest_;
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
