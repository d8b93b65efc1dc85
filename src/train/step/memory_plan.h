#pragma once

#include "backends/cpu/backend.h"
#include "base/machine.h"
#include "data/dataset.h"
#include "data/loader.h"
#include "train/step/programs.h"
#include "train/step/timeline.h"
#include "train/storage/progress.h"

namespace gradus {

/// The memory_limit setting, or else this rank's share of what the machine allows.
MemoryBudget memory_of(const RunConfig& config, const Ranks& ranks);

BackendResources within(BackendResources resources, const MemoryCut& cut);

/// The memory for pictures until a plan has divided it: half of the limit.
std::shared_ptr<DecodeBudget> first_decode_budget(const RunConfig& config);

/// The room that a plan keeps for decoding pictures, judged by a sample of them.
struct DecodingPlan {
  DecodingPlan() = default;
  DecodingPlan(std::initializer_list<const Loader*> loaders, int thread_count, int64_t limit);

  /// What the sample takes at the peak.
  int64_t bytes() const { return std::max(largest, threads * allowance); }
  /// What stays free beyond the peak, for a picture that is larger than any of the sample.
  int64_t margin() const { return largest; }
  /// Also gives the budget what the limit leaves beyond the peak.
  void grant(DecodeBudget& budget, int64_t spare) const;

  int threads = 1;
  int64_t largest = 0;
  int64_t allowance = 0;  ///< Of each thread. It is 0 where they must take turns.
};

struct MemoryPlan {
  MemoryCut cut;
  int64_t peak_bytes = 0;  ///< Of the whole process.
  DecodingPlan decoding;
};

/// The fastest way to run a step within the limit: whole, or else in slices of whole norm groups, or else a
/// group at a time, with some activations computed twice. The way of an earlier part of the run comes first.
/// All ranks take the way of the one with the least room. Throws if none fits.
MemoryPlan plan_memory(const RunConfig& config, const Loader& training, const Loader& validation,
                       const Programs& programs, const Timeline& timeline, const BackendResources& resources,
                       const Ranks& ranks, const MemoryCut& earlier);

/// How much of the room that a plan leaves goes to decoded pictures. The plan's peak grows by as much.
int64_t plan_picture_cache(const MemoryBudget& budget, const Dataset& data, const Timeline& timeline,
                           MemoryPlan& plan);

/// How many of a loader's examples a model may take at once, forward only: a norm group, or if the batch may
/// be cut, as much of batch_size as the limit allows. It must be called before the model's variables take
/// their memory.
int64_t examples_that_fit(const RunConfig& config, const Loader& loader, Value images, Value logits,
                          const std::vector<Variable>& weights, const BackendResources& resources,
                          bool may_cut, const Ranks& ranks = {});

}  // namespace gradus
