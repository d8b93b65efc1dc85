#pragma once

#include "backends/cpu/kernels/partition.h"
#include "backends/cpu/kernels/windows.h"
#include "ops/convolution.h"

namespace gradus::cpu {

/// A convolution, or its input gradient, as sums over the windows of a source. The gradient of a strided
/// convolution has several *phases*: interleaved grids of outputs, each reached by some of the taps.
struct Correlation {
  struct Tap {
    int64_t index;   ///< In the filter.
    int64_t offset;  ///< In the window.
  };
  struct Axis {
    Windows::Axis windows;
    /// Output i * phases.size() + p is the sum over the taps of phases[p], in window i.
    std::vector<std::vector<Tap>> phases;
  };
  struct Phase {
    Size2d start;
    std::vector<int64_t> taps;    ///< Positions in the filter.
    std::vector<int64_t> depths;  ///< Offsets in a window, for each of those taps and each channel.
  };
  /// What a thread needs for one block of lines.
  struct Scratch {
    float* rows;
    int64_t *corners, *sources, *targets;
  };

  /// For one group.
  Correlation(const Convolution& conv, bool backward, bool spaced = true);

  /// Blocks of lines with about so many windows, but smaller ones where the threads would lack work.
  Partition blocks(int64_t max_windows, int threads) const;
  int64_t scratch_floats(int64_t lines) const;
  Scratch scratch_at(float* memory, int64_t lines) const;

  /// Lists each window of the staged lines that has an output in this phase, and where that output lies.
  /// Returns how many there are.
  int64_t list_windows(const Phase& phase, int64_t begin, int64_t end, const Scratch& scratch) const;

  Axis rows, columns;
  Windows windows;
  Shape result;

  int64_t channels_a_tap;
  std::vector<Phase> phases;
};

}  // namespace gradus::cpu
