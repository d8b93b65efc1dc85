#pragma once

#include "base/shape.h"
#include "passes/fusion.h"

namespace gradus {

/// Neighbouring steps that treat each example alone. A thread takes one cache tile, which is a few examples,
/// through all of them, so what they hand each other stays in its cache, and is never stored whole.
struct Stage {
  int64_t rest() const { return examples - tiles * tile_examples; }

  int64_t examples, tile_examples;
  int64_t tiles;  ///< A multiple of the threads. All threads then share the rest of the examples.
  /// For a tile, and then for the rest if there is one. Feed i is input i of the stage's step, and variable i
  /// is output i.
  std::vector<Schedule> schedules;
  /// For each input and then each output: whether a tile has its own part of it. The other outputs are sums,
  /// of which each tile and the rest give one term.
  std::vector<bool> is_tiled;
};

struct StageLimits {
  int threads;
  int64_t tile_bytes;  ///< What one tensor of a tile should take at most.
  int64_t max_bytes;   ///< A stage whose inputs and outputs would pass this is split, if that helps.
};

/// Replaces runs of steps with stages, where the batch has enough tiles to keep the threads busy.
Schedule gather_stages(Schedule schedule, const StageLimits& limits);

}  // namespace gradus
