#pragma once

#include "backends/cpu/kernels/product.h"
#include "backends/cpu/winograd/tiles.h"

namespace gradus::cpu {

/// The filters from some inputs to some outputs. The input gradient is a convolution too, with the filters
/// turned by 180 degrees and their inputs and outputs exchanged.
struct FilterPart {
  int64_t row_stride() const { return backward ? 1 : outputs; }
  int64_t column_stride() const { return backward ? inputs : 1; }
  int64_t offset(int64_t tap, int64_t row, int64_t column) const {
    return tap * inputs * outputs + (first_input + row) * row_stride() +
           (first_output + column) * column_stride();
  }
  Prefetcher prefetcher(const float* w, int64_t tap, int64_t calls) const {
    return backward ? Prefetcher(w + offset(tap, 0, 0), inputs, columns, rows, calls)
                    : Prefetcher(w + offset(tap, 0, 0), outputs, rows, columns, calls);
  }

  int64_t inputs, outputs;
  bool backward;
  int64_t first_input, rows, first_output, columns;
};

/// The ways into and out of Winograd's domain for one size of filter and of tile. A pointer to an image
/// points to the block's first channel.
struct Transforms {
  /// For filters of 2, 3 or 4 taps a side, in tiles of six pixels.
  static const Transforms& large_tiles(int64_t taps);
  /// For 3 taps, in tiles of four pixels, and forward only. No output carries rounding from outside its
  /// window.
  static const Transforms& small_tiles();

  Grid grid(const Shape& outputs) const { return {outputs, side, side + taps - 1}; }

  int64_t taps, side;
  void (*from_input)(const float* image, const TileBlock& block, float* spectrum);
  void (*to_output)(const float* spectrum, const TileBlock& block, float* image);
  /// Each point's matrix is laid in panels, and starts `point` floats after the last.
  void (*from_filters)(const float* w, const FilterPart& part, const Panels& panels, int64_t point,
                       float* spectrum);
  void (*from_output_gradient)(const float* image, const TileBlock& block, float* spectrum) = nullptr;
  /// From the sum of so many spectra, which lie one after the other.
  void (*to_filter_gradient)(const float* spectra, const Spectrum& layout, int64_t count, FilterPart part,
                             float* w) = nullptr;
};

}  // namespace gradus::cpu
