#include "train/exporting/calibration.h"

#include <algorithm>
#include <array>

#include "base/messages.h"
#include "base/signals.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

/// The numbers that a value takes: first their extent, and then how they spread over it.
class Spread {
 public:
  void widen(std::span<const float> numbers) {
    for (const float number : numbers) {
      extent_.low = std::min(extent_.low, number);
      extent_.high = std::max(extent_.high, number);
    }
  }

  void count(std::span<const float> numbers) {
    const double bins_per_unit = kBins / std::max(width(), 1e-30);
    for (const float number : numbers) {
      const auto bin = static_cast<int>((double{number} - extent_.low) * bins_per_unit);
      counts_[std::clamp(bin, 0, kBins - 1)] += number == 0 ? 0 : 1;  // Every grid holds zero.
    }
  }

  onnx::Interval best_interval() const {
    constexpr int kChoices = 50;
    onnx::Interval best = extent_;
    double least = squared_error(best);
    for (int low = extent_.low < 0 ? 1 : kChoices; low <= kChoices; ++low) {
      for (int high = 1; high <= kChoices; ++high) {
        const onnx::Interval choice{extent_.low * static_cast<float>(low) / kChoices,
                                    extent_.high * static_cast<float>(high) / kChoices};
        if (const double error = squared_error(choice); error < least)
          std::tie(best, least) = std::pair(choice, error);
      }
    }
    return best;
  }

 private:
  static constexpr int kBins = 1024;

  double width() const { return double{extent_.high} - extent_.low; }

  /// Rounding costs step^2 / 12, and clipping the square of the distance.
  double squared_error(onnx::Interval interval) const {
    const double step = (double{interval.high} - interval.low) / 255;
    double sum = 0;
    for (int bin = 0; bin < kBins; ++bin) {
      const double centre = extent_.low + (bin + 0.5) * width() / kBins;
      const double clipped = centre - std::clamp<double>(centre, interval.low, interval.high);
      sum += static_cast<double>(counts_[bin]) * (step * step / 12 + clipped * clipped);
    }
    return sum;
  }

  onnx::Interval extent_;
  std::array<int64_t, kBins> counts_{};
};

}  // namespace

void Sample::for_each(std::string_view title, const std::function<void(const Tensor&, int64_t)>& take) const {
  for (int64_t done = 0; done < size(); ++done) {
    if (stop_requested()) throw Stopped();
    show_status(fmt::format("{}: {} of {}", title, done, size()));
    if (const Batch& batch = loader->load(0, positions[done], 1); batch.bad_files == 0)
      take(batch.images, positions[done]);
  }
}

std::vector<onnx::Interval> calibrate(InferenceModel& network, const Sample& sample, const Values& values) {
  if (values.empty()) return {};
  const std::vector<Fetch> fetches(values.begin(), values.end());
  std::vector<Spread> spreads(values.size());
  for (const auto pass : {&Spread::widen, &Spread::count}) {
    sample.for_each(
        pass == &Spread::widen ? "finding ranges" : "counting values", [&](const Tensor& image, int64_t) {
          const Results results = network.session().run({{network.images, image}}, fetches);
          network.pool().for_each(std::ssize(values), [&](int64_t i, int) {
            const Tensor numbers = results[values[i]];
            if (!is_finite(numbers)) {
              throw error("--precision", "the model's activations are not finite, so int8 cannot hold them")
                  .fix("use earlier weights, or the data that these were trained on");
            }
            (spreads[i].*pass)(numbers.values());
          });
        });
  }
  std::vector<onnx::Interval> intervals(values.size());
  network.pool().for_each(std::ssize(values),
                          [&](int64_t i, int) { intervals[i] = spreads[i].best_interval(); });
  return intervals;
}

}  // namespace gradus
