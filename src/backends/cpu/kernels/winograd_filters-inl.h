// Moves filters into and out of Winograd's domain, some channels at a time.
#if defined(GRADUS_WINOGRAD_FILTERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADUS_WINOGRAD_FILTERS_INL_H
#undef GRADUS_WINOGRAD_FILTERS_INL_H
#else
#define GRADUS_WINOGRAD_FILTERS_INL_H
#endif

#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradus::cpu::HWY_NAMESPACE {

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

/// Each point's matrix is laid in panels, and starts `point` floats after the last.
template <class Transform>
HWY_NOINLINE void filters_to_spectrum(const float* w, const FilterPart& part, const Panels& panels,
                                      int64_t point, float* spectrum) {
  constexpr int64_t kRows = 16;
  HWY_ALIGN float taps[9][kRows * (kMaxPanelWidth + 1)];  // Spaced into different cache sets.
  const Panels chunk(kRows, round_up(part.columns, kLanes));
  for (int64_t input = 0; input < part.rows; input += kRows) {
    const int64_t rows = std::min(kRows, part.rows - input);
    for (int64_t output = 0; output < part.columns; output += chunk.width) {
      const int64_t columns = std::min(chunk.width, part.columns - output);
      for (int64_t tap = 0; tap < 9; ++tap) {
        chunk.pack(w + part.offset(tap, input, output), part.row_stride(), part.column_stride(), rows,
                   columns, taps[part.backward ? 8 - tap : tap]);
      }
      float* corner = spectrum + panels.offset(input, output);
      for (int64_t row = 0; row < rows; ++row) {
        for_each_vector(columns, [&](int64_t c, auto lanes) {
          float* to = corner + row * panels.width + c;
          transform_tile<Transform>(
              [&](int i, int j) { return lanes.load(taps[3 * i + j] + row * chunk.width + c); },
              [&](int, int, Vector value) { store(value, std::exchange(to, to + point)); });
        });
      }
    }
  }
}

/// The gradient of the filters, from the sum of so many spectra, which lie one after the other.
inline HWY_NOINLINE void filters_from_spectrum(const float* spectra, const Spectrum& layout, int64_t count,
                                               const FilterPart part, float* w) {
  using Transform = FilterGradientTransform;
  for (int64_t row = 0; row < part.rows; ++row) {
    for_each_vector(part.columns, [&](int64_t column, auto lanes) {
      // A tap that met only zeros comes out as rounding noise, which Adam would scale up to a full step.
      // So whatever is too small to tell from that noise becomes zero.
      Vector noise = zero();
      const auto read = [&](int i, int j) {
        const float* term = spectra + (6 * i + j) * layout.point + row * layout.row + column;
        Vector total = load(term);
        for (int64_t k = 1; k < count; ++k) total += load(term + k * layout.size);
        noise = plus(noise, Transform::kNoise[i] * Transform::kNoise[j] * 0x1p-21F, hn::Abs(total));
        return total;
      };
      transform_tile<Transform>(read, [&](int i, int j, Vector value) {
        lanes.store(hn::IfThenZeroElse(hn::Lt(hn::Abs(value), noise), value),
                    w + part.offset(3 * i + j, row, column));
      });
    });
  }
}

}  // namespace gradus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
