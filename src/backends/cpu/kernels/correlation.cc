#include "backends/cpu/kernels/correlation.h"

#include "backends/cpu/kernel.h"

namespace gradus::cpu {
namespace {

struct AxisShape {
  int64_t x, y, kernel, stride, padding, dilation;
};

Correlation::Axis forward_axis(const AxisShape& axis) {
  Correlation::Axis plan{{axis.y, axis.stride, -axis.padding, (axis.kernel - 1) * axis.dilation + 1}, {{}}};
  for (int64_t tap = 0; tap < axis.kernel; ++tap) plan.phases[0].push_back({tap, tap * axis.dilation});
  return plan;
}

/// dx[i * stride + p] takes dy[i + (p + padding - tap * dilation) / stride] for each tap where that divides.
Correlation::Axis backward_axis(const AxisShape& axis) {
  Correlation::Axis plan;
  int64_t lowest = INT64_MAX;
  int64_t highest = INT64_MIN;
  for (int64_t phase = 0; phase < axis.stride; ++phase) {
    auto& taps = plan.phases.emplace_back();
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t reach = phase + axis.padding - tap * axis.dilation;
      if (reach % axis.stride != 0) continue;
      taps.push_back({tap, reach / axis.stride});
      lowest = std::min(lowest, taps.back().offset);
      highest = std::max(highest, taps.back().offset);
    }
  }
  for (auto& taps : plan.phases) {
    for (Correlation::Tap& tap : taps) tap.offset -= lowest;
  }
  plan.windows = {ceil_div(axis.x, axis.stride), 1, lowest, highest - lowest + 1};
  return plan;
}

Correlation::Axis plan_axis(const Convolution& conv, int axis, bool backward) {
  const auto along = [&](Size2d size) { return axis == 0 ? size.height : size.width; };
  const AxisShape shape{conv.x[1 + axis],
                        conv.y[1 + axis],
                        conv.w[axis],
                        along(conv.window.stride),
                        along(conv.window.padding.before),
                        along(conv.window.dilation)};
  return backward ? backward_axis(shape) : forward_axis(shape);
}

int64_t list_floats(int64_t count) { return whole_lines(2 * count); }

}  // namespace

Correlation::Correlation(const Convolution& conv, bool backward, bool spaced)
    : rows(plan_axis(conv, 0, backward)),
      columns(plan_axis(conv, 1, backward)),
      windows(backward ? conv.y : conv.x, rows.windows, columns.windows, spaced),
      result(backward ? conv.x : conv.y),

      channels_a_tap((backward ? conv.y : conv.x)[3]) {
  for (int64_t p = 0; p < std::min(std::ssize(rows.phases), result[1]); ++p) {
    for (int64_t q = 0; q < std::min(std::ssize(columns.phases), result[2]); ++q) {
      Phase& phase = phases.emplace_back(Phase{{p, q}});
      for (const Correlation::Tap& down : rows.phases[p]) {
        for (const Correlation::Tap& across : columns.phases[q]) {
          phase.taps.push_back(down.index * conv.w[1] + across.index);
          for (int64_t c = 0; c < channels_a_tap; ++c)
            phase.depths.push_back(windows.offset(down.offset, across.offset) + c);
        }
      }
    }
  }
}

Partition Correlation::blocks(int64_t max_windows, int threads) const {
  const int64_t least = ceil_div(4 * kProductRows, columns.windows.count);
  const int64_t lines = std::min(ceil_div(max_windows, columns.windows.count),
                                 std::max(least, ceil_div(windows.lines(), threads)));
  return Partition::up_to(windows.lines(), lines, 1, threads);
}

int64_t Correlation::scratch_floats(int64_t lines) const {
  return 3 * list_floats(lines * columns.windows.count) + whole_lines(windows.scratch_floats(lines));
}

Correlation::Scratch Correlation::scratch_at(float* memory, int64_t lines) const {
  const int64_t each = list_floats(lines * columns.windows.count);
  const auto list = [&](int number) { return reinterpret_cast<int64_t*>(memory + number * each); };
  return {memory + 3 * each, list(0), list(1), list(2)};
}

int64_t Correlation::list_windows(const Phase& phase, int64_t begin, int64_t end,
                                  const Scratch& scratch) const {
  const int64_t step = std::ssize(columns.phases);
  const int64_t across = ceil_div(result[2] - phase.start.width, step);
  const int64_t source_step = windows.offset(0, columns.windows.step);
  const int64_t target_step = step * result[3];
  int64_t count = 0;
  for (int64_t line = begin; line < end; ++line) {
    const int64_t row = line % rows.windows.count * std::ssize(rows.phases) + phase.start.height;
    if (row >= result[1]) continue;
    const int64_t source = scratch.corners[line - begin];
    const int64_t target =
        ((line / rows.windows.count * result[1] + row) * result[2] + phase.start.width) * result[3];
    for (int64_t i = 0; i < across; ++i) scratch.sources[count + i] = source + i * source_step;
    for (int64_t i = 0; i < across; ++i) scratch.targets[count + i] = target + i * target_step;
    count += across;
  }
  return count;
}

}  // namespace gradus::cpu
