#pragma once

#include "base/shape.h"
#include "passes/fusion.h"

namespace gradus {

/// Neighbouring steps that treat each example alone. A thread takes one cache tile, which is a few examples,
/// through all of them, so what they hand each other stays in its cache, and is never stored whole.
struct Stage {
  int64_t tiles() const { return ceil_div(examples, tile_examples); }

  int64_t examples, tile_examples;
  /// For a whole tile, and then for the last if that is shorter. Feed i is input i of the stage's step, and
  /// variable i is output i.
  std::vector<Schedule> schedules;
  /// For each input and then each output: whether a tile has its own part of it. The other outputs are sums,
  /// of which a tile gives one term.
  std::vector<bool> is_tiled;
};

/// Replaces runs of steps with stages, where the batch has enough tiles to keep the threads busy.
/// A stage whose inputs and outputs would pass `max_bytes` is split, if that helps.
Schedule gather_stages(Schedule schedule, int threads, int64_t max_bytes);

}  // namespace gradus
