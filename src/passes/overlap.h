#pragma once

#include "graph/op_def.h"
#include "passes/fusion.h"

namespace gradus {

/// The first half of an all-reduce that overlaps. Its result is not whole until the all-reduce that reads it.
extern const OpDef kStartAllReduce;

/// Starts each all-reduce that may overlap as soon as its input can be known, in their order. All have
/// started before the first one ends, so what a rank sends does not depend on how its program was scheduled.
Schedule overlap_exchanges(Schedule schedule);

}  // namespace gradus
