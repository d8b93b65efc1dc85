#pragma once

#include "backends/cpu/backend.h"
#include "base/machine.h"
#include "data/dataset.h"
#include "train/step/decoding_plan.h"
#include "train/step/programs.h"
#include "train/step/timeline.h"
#include "train/storage/progress.h"

namespace gradus {

/// The memory_limit setting, or else this rank's share of the machine's memory.
MemoryBudget memory_budget_of(const RunConfig& config, const Ranks& ranks);

BackendResources with_arena_limit(BackendResources resources, const StepPlan& step_plan);

/// The budget for decoding images before the memory plan exists: half of the limit.
std::shared_ptr<DecodeBudget> first_decode_budget(const RunConfig& config);

struct MemoryPlan {
  StepPlan step_plan;
  int64_t peak_bytes = 0;  ///< Of the whole process.
  DecodingPlan decoding;
  int64_t working_bytes = 0;  ///< The arena's part of the peak.
};

/// Finds the fastest step that fits the limit: the whole batch, or else micro-batches of whole norm groups,
/// or else one group at a time with some activations recomputed. A resumed run keeps its earlier plan if that
/// fits. All ranks take the plan of the one with the least memory. Throws if nothing fits.
MemoryPlan plan_memory(const RunConfig& config, const Loader& training, const Loader& validation,
                       const Programs& programs, const Timeline& timeline, const BackendResources& resources,
                       const Ranks& ranks, const StepPlan& earlier);

/// Returns the size of the decoded-image cache, at most half of the spare memory, and adds it to
/// plan.peak_bytes.
int64_t plan_picture_cache(const MemoryBudget& budget, const Dataset& data, const Timeline& timeline,
                           MemoryPlan& plan);

/// Plans a pass over a loader's examples, forward only. Its micro-batch is a norm group, or if the batch may
/// be split, as much of batch_size as the limit allows beside `other_bytes`. It must be called before the
/// model's variables take their memory.
MemoryPlan plan_inference(const RunConfig& config, const Loader& loader, Value images, Value logits,
                          const std::vector<Variable>& weights, const BackendResources& resources,
                          bool may_split, const Ranks& ranks, int64_t other_bytes);

/// How many images a thread of a frozen pass takes at once: enough to make each pass over the weights worth
/// its while, and few enough for the last cache.
int64_t examples_a_thread(Value images);
/// Whether the limit has room to freeze the weights, which for a moment takes three times their memory, and
/// to give each thread an arena.
bool has_room_to_freeze(const RunConfig& config, Value images, const std::vector<Variable>& weights,
                        int threads);
/// Once the weights are frozen: returns how many images are decoded at a time, and leaves the rest of the
/// limit to the budget.
int64_t plan_frozen_batches(const RunConfig& config, Value images, int64_t arena_bytes, int threads,
                            DecodeBudget& budget);

}  // namespace gradus
