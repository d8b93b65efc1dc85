#include "train/step/resizing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gradus {
namespace {

/// floor(whole * part), with a tolerance so that 100 * 0.29 gives 29 and not 28.
int64_t fraction_of(int64_t whole, double part) {
  return static_cast<int64_t>(std::floor(static_cast<double>(whole) * part + 1e-9));
}

/// The two pixels along an axis that a resized one lies between.
struct Interpolation {
  Interpolation(int64_t index, int64_t side, float stretch) {
    const float place = std::max((static_cast<float>(index) + 0.5F) * stretch - 0.5F, 0.0F);
    before = std::min(static_cast<int64_t>(place), side - 1);
    after = std::min(before + 1, side - 1);
    weight = place - static_cast<float>(before);
  }
  float blend(float a, float b) const { return a + (b - a) * weight; }

  int64_t before, after;
  float weight;
};

void resize_image(const Tensor& from, const Tensor& to, int64_t example) {
  const Shape& in = from.shape();
  const Shape& out = to.shape();
  const int64_t channels = in[3];
  const auto stretch = [&](int axis) { return static_cast<float>(in[axis]) / static_cast<float>(out[axis]); };
  const float* source = from.values().data() + example * in[1] * in[2] * channels;
  const std::span<float> target = to.values().subspan(example * out[1] * out[2] * channels);
  const float across = stretch(2);
  for (int64_t y = 0; y < out[1]; ++y) {
    const Interpolation row(y, in[1], stretch(1));
    const float* upper = source + row.before * in[2] * channels;
    const float* lower = source + row.after * in[2] * channels;
    for (int64_t x = 0; x < out[2]; ++x) {
      const Interpolation column(x, in[2], across);
      for (int64_t c = 0; c < channels; ++c) {
        const int64_t left = column.before * channels + c;
        const int64_t right = column.after * channels + c;
        target[(y * out[2] + x) * channels + c] =
            row.blend(column.blend(upper[left], upper[right]), column.blend(lower[left], lower[right]));
      }
    }
  }
}

std::vector<double> portions_of(const RunConfig& config) {
  const size_t count = std::max<size_t>(config.resizing.scales.size(), 1);
  std::vector<double> portions = config.resizing.portions.empty()
                                     ? std::vector(count, 1 / static_cast<double>(count))
                                     : config.resizing.portions;
  const std::string place = config.place("resizing.portions");
  if (portions.size() != count) {
    throw error(place, "has {} parts, but resizing.scales has {}", portions.size(),
                config.resizing.scales.size())
        .fix("give one for each scale");
  }
  if (const double total = std::reduce(portions.begin(), portions.end()); std::abs(total - 1) > 1e-6)
    throw error(place, "the portions add up to {:.7g}, not 1", total).fix("give parts that add up to 1");
  return portions;
}

Shape scaled_image(const RunConfig& config, const Shape& image, double scale) {
  Shape scaled{fraction_of(image[0], scale), fraction_of(image[1], scale), image[2]};
  if (std::abs(scale - 1) <= 1e-3) return image;
  if (std::min(scaled[0], scaled[1]) > 0) return scaled;
  throw error(config.place("resizing.scales"), "{} leaves nothing of {} x {} pixels", scale, image[0],
              image[1])
      .fix("raise it");
}

}  // namespace

std::vector<Phase> resized_phases(const RunConfig& config, const Phase& whole, int64_t epochs) {
  const std::vector<double> portions = portions_of(config);
  const std::vector<double>& scales = config.resizing.scales;
  std::vector<Phase> phases(portions.size(), whole);
  for (size_t i = 0; i < scales.size(); ++i) {
    phases[i].image = scaled_image(config, whole.image, scales[i]);
    phases[i].resets_optimizer = config.resizing.reset_optimizer;
    if (i + 1 < scales.size())
      phases[i + 1].first_epoch = phases[i].end_epoch =
          phases[i].first_epoch + fraction_of(epochs, portions[i]);
  }
  return phases;
}

const Batch& BatchResizer::resize(const Batch& batch, int64_t height, int64_t width) {
  const auto fits = [&](const Batch& other) {
    const Shape& shape = other.images.shape();
    return shape[0] == batch.size() && shape[1] == height && shape[2] == width;
  };
  if (fits(batch) || (resized_ && !fits(*resized_))) resized_.reset();
  if (fits(batch)) return batch;  // NOLINT(bugprone-return-const-ref-from-parameter): the loader keeps it.
  const Tensor images =
      resized_ ? resized_->images : Tensor({f32, {batch.size(), height, width, batch.images.shape()[3]}});
  pool_.for_each(batch.size(), [&](int64_t example, int) { resize_image(batch.images, images, example); });
  resized_ = batch;  // It shares the targets and the keys.
  resized_->images = images;
  return *resized_;
}

}  // namespace gradus
