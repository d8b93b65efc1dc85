#pragma once

#include "graph/op_def.h"
#include "passes/fusion.h"

namespace gradus {

/// The first half of an all-reduce that overlaps. Its result is not whole until the all-reduce that reads it.
extern const OpDef kStartAllReduce;

/// Starts each all-reduce that may overlap as soon as its input can be known, in their order.
Schedule overlap_exchanges(Schedule schedule);

}  // namespace gradus
