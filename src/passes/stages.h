#pragma once

#include "passes/fusion.h"

namespace gradus {

/// Neighbouring steps that treat each example alone. A thread takes one slice of the batch through
/// all of them, so what they hand each other stays in its cache, and is never stored whole.
struct Stage {
  /// For one slice. Its feed i is input i of the stage's step, and its variable i is output i.
  Program program;
  int64_t slices = 1;
  /// For each input and then each output: whether a slice has its own part of it. The other outputs are sums,
  /// of which a slice gives one term.
  std::vector<bool> is_cut;
};

/// Replaces runs of steps with stages, where the batch has enough slices to keep the threads busy.
std::vector<Step> gather_stages(const Program& program, const std::vector<Step>& steps, int threads);

}  // namespace gradus
