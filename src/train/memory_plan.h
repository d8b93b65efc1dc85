#pragma once

#include "backends/cpu/backend.h"
#include "base/machine.h"
#include "train/programs.h"
#include "train/progress.h"
#include "train/timeline.h"

namespace gradus {

/// The memory_limit setting, or else what the machine allows.
MemoryBudget memory_of(const Settings& settings);

struct MemoryPlan {
  MemoryCut cut;
  int64_t peak_bytes = 0;  ///< Of the whole process.
};

/// The fastest way to run a step within the limit: whole, or else in slices of whole norm groups, or else a
/// group at a time, with some activations computed twice. The way of an earlier part of the run comes first.
/// Throws if none fits.
MemoryPlan plan_memory(const Settings& settings, const Programs& programs, const Timeline& timeline,
                       const BackendResources& resources, const std::optional<MemoryCut>& earlier);

/// The examples that a model may take at once, forward only: `wanted`, or as many as the limit allows.
/// It must be called before the model's variables take their memory.
int64_t examples_that_fit(const Settings& settings, Value images, Value logits,
                          const std::vector<Variable>& weights, const BackendResources& resources,
                          int64_t wanted);

}  // namespace gradus
