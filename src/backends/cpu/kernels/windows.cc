#include "backends/cpu/kernels/windows.h"

#include <algorithm>

#include "base/shape.h"

namespace gradus::cpu {

Windows::Windows(const Shape& images, Axis rows, Axis columns, bool spaced)
    : images_(images), rows_(rows), columns_(columns) {
  const auto reaches_out = [](const Axis& axis, int64_t size) {
    return axis.first < 0 || axis.first + axis.extent(axis.count) > size;
  };
  // Pixels a multiple of 1 KiB apart would share a few cache sets, so a copy spaces them out.
  const bool crowded = spaced && images[3] % 256 == 0;
  copies_ = crowded || reaches_out(rows, images[1]) || reaches_out(columns, images[2]);
  pixel_pitch_ = images[3] + (crowded ? 16 : 0);
  row_pitch_ = pixel_pitch_ * (copies_ ? columns.extent(columns.count) : images[2]);
}

int64_t Windows::scratch_floats(int64_t lines) const {
  const int64_t images_touched = std::min(lines, ceil_div(lines, rows_.count) + 1);
  return copies_ ? (lines * rows_.step + images_touched * rows_.span) * row_pitch_ : 0;
}

const float* Windows::stage(const float* images, int64_t begin, int64_t end, float* scratch,
                            int64_t* corners) const {
  int64_t copied = 0;
  for (int64_t line = begin; line < end;) {
    const int64_t image = line / rows_.count * images_[1] * images_[2] * images_[3];
    const int64_t top = rows_.first + line % rows_.count * rows_.step;
    const int64_t count = std::min(end - line, rows_.count - line % rows_.count);
    const int64_t corner = copies_ ? offset(copied, 0) : image + offset(top, columns_.first);
    for (int64_t i = 0; i < count; ++i, ++line) corners[line - begin] = corner + offset(i * rows_.step, 0);
    for (int64_t i = 0; copies_ && i < rows_.extent(count); ++i, ++copied) {
      if (i % rows_.step < rows_.span) copy_row(images + image, top + i, scratch + offset(copied, 0));
    }
  }
  return copies_ ? scratch : images;
}

void Windows::copy_row(const float* image, int64_t row, float* to) const {
  const int64_t channels = images_[3];
  const int64_t width = columns_.extent(columns_.count);
  const int64_t left = std::clamp<int64_t>(-columns_.first, 0, width);
  const int64_t right =
      row < 0 || row >= images_[1] ? left : std::clamp(images_[2] - columns_.first, left, width);
  std::fill(to, to + offset(0, left), 0.0F);
  const int64_t run = pixel_pitch_ == channels ? right - left : 1;
  for (int64_t pixel = left; pixel < right; pixel += run) {
    std::copy_n(image + (row * images_[2] + columns_.first + pixel) * channels, run * channels,
                to + offset(0, pixel));
  }
  std::fill(to + offset(0, right), to + offset(0, width), 0.0F);
}

}  // namespace gradus::cpu
