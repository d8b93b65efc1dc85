#pragma once

#include "backends/cpu/backend.h"
#include "base/machine.h"
#include "data/dataset.h"
#include "train/progress.h"
#include "train/step/programs.h"
#include "train/step/timeline.h"

namespace gradus {

/// The memory_limit setting, or else this rank's share of what the machine allows.
MemoryBudget memory_of(const Settings& settings, const Ranks& ranks);

BackendResources within(BackendResources resources, const MemoryCut& cut);

struct MemoryPlan {
  MemoryCut cut;
  int64_t peak_bytes = 0;  ///< Of the whole process.
};

/// The fastest way to run a step within the limit: whole, or else in slices of whole norm groups, or else a
/// group at a time, with some activations computed twice. The way of an earlier part of the run comes first.
/// All ranks take the way of the one with the least room. Throws if none fits.
MemoryPlan plan_memory(const Settings& settings, const Dataset& data, const Programs& programs,
                       const Timeline& timeline, const BackendResources& resources, const Ranks& ranks,
                       const MemoryCut& earlier);

/// How much of the room that a plan leaves goes to decoded pictures. The plan's peak grows by as much.
int64_t plan_picture_cache(const MemoryBudget& budget, const Dataset& data, const Timeline& timeline,
                           MemoryPlan& plan);

/// How many of a split's examples a model may take at once, forward only: batch_size, or else as many as the
/// limit allows, if the batch may be cut. It must be called before the model's variables take their memory.
int64_t examples_that_fit(const Settings& settings, const Split& split, Value images, Value logits,
                          const std::vector<Variable>& weights, const BackendResources& resources,
                          bool may_cut, const Ranks& ranks = {});

}  // namespace gradus
