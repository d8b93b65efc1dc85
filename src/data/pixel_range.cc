#include "data/pixel_range.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>

#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "data/decode_budget.h"
#include "formats/images/picture_file.h"

namespace gradus {
namespace {

constexpr int64_t kHeadersRead = 24;
constexpr int64_t kPicturesRead = 1000;
constexpr int64_t kBytesRead = int64_t{2} << 30;
/// The share of the numbers at each end that may be outliers.
constexpr double kOutlierShare = 0.002;
/// They lie beyond a gap so many times as wide as the range of the rest.
constexpr double kOutlierGap = 3;

/// Calls `use` with an example's file, unless that is bad, which the loader will report.
void with_file(const Split& split, int64_t index, const std::function<void(PictureFile&)>& use) try {
  DecodeBudget::Turn turn;
  std::string bytes;
  PictureFile file;
  const std::string place = split.place(index);
  if (split.budget) split.budget->claim(std::min(split.identify(index).bytes, kMaxPictureBytes), place, turn);
  split.read(index, bytes);
  file.open(bytes, place);
  if (!file.sample_type()) return;
  if (split.budget) split.budget->claim(std::ssize(bytes) + file.working_bytes({}, 1), place, turn);
  use(file);
} catch (const Error&) {
  return;
}

/// Up to `count` examples from all over the split, without JPEG files, which have 8 bits.
std::vector<int64_t> spread_examples(const Split& split, int64_t count) {
  std::vector<int64_t> chosen;
  const int64_t tries = split.read ? std::min(split.size(), count) : 0;
  for (int64_t i = 0; i < tries; ++i) {
    const std::string name = lower_case(split.place(i * split.size() / tries));
    if (!name.ends_with(".jpg") && !name.ends_with(".jpeg")) chosen.push_back(i * split.size() / tries);
  }
  return chosen;
}

/// Maps and satellites mark missing data with these.
bool is_no_data(float number) { return !(std::abs(number) < 1e30F) || number == -9999 || number == -32768; }

/// A bin for each value of a float's upper 16 bits, in the order of the numbers.
class Histogram {
 public:
  struct Bin {
    void add(const Bin& other) {
      count += other.count;
      low = std::min(low, other.low);
      high = std::max(high, other.high);
    }
    int64_t count = 0;
    float low = INFINITY, high = -INFINITY;
  };

  void add(float number) {
    const auto bits = std::bit_cast<uint32_t>(number);
    if (!is_no_data(number))
      bins_[(std::signbit(number) ? ~bits : bits | 1U << 31) >> 16].add({1, number, number});
  }
  void add(const Histogram& other) {
    for (size_t i = 0; i < bins_.size(); ++i) bins_[i].add(other.bins_[i]);
  }

  std::optional<PixelRange> range() const {
    std::vector<Bin> used;
    std::ranges::copy_if(bins_, std::back_inserter(used), [](const Bin& bin) { return bin.count > 0; });
    if (used.empty()) return std::nullopt;
    double few = 0;
    for (const Bin& bin : used) few += kOutlierShare * static_cast<double>(bin.count);
    // From the bulk of the numbers outward, up to the first wide gap.
    size_t first = 0;
    size_t last = used.size() - 1;
    for (int64_t passed = 0; static_cast<double>(passed += used[first].count) <= few;) ++first;
    for (int64_t passed = 0; static_cast<double>(passed += used[last].count) <= few;) --last;
    const auto is_near = [&](double gap) {
      const double span = double{used[last].high} - used[first].low;
      return span == 0 || gap <= kOutlierGap * span;
    };
    while (last + 1 < used.size() && is_near(double{used[last + 1].low} - used[last].high)) ++last;
    while (first > 0 && is_near(double{used[first].low} - used[first - 1].high)) --first;
    return PixelRange{used[first].low, used[last].high};
  }

 private:
  std::vector<Bin> bins_ = std::vector<Bin>(1 << 16);
};

PixelRange rounded_outward(const PixelRange& range) {
  const double step = std::exp2(std::floor(std::log2(range.high - range.low)) - 4);
  return {step * std::floor(range.low / step), step * std::ceil(range.high / step)};
}

}  // namespace

SampleSurvey survey_samples(const Split& split) {
  SampleSurvey found;
  for (const int64_t index : spread_examples(split, kHeadersRead)) {
    with_file(split, index, [&](PictureFile& file) {
      if (file.sample_type().value_or(SampleType()).has_doubtful_alpha && !found.dropped_bands)
        file.decode({0, 0, file.height(), file.width()}, 1);
      const SampleType type = file.sample_type().value_or(SampleType());
      found.has_deep_pictures |= type.is_deep;
      if (type.dropped_bands == 0 || found.dropped_bands) return;
      const int shown = type.bands - type.dropped_bands >= 3 ? 3 : 1;
      found.dropped_bands =
          fmt::format("of the {} bands of pictures such as {}, {}; {} left out", type.bands, file.place(),
                      shown == 3 ? "the first three are read as RGB" : "the first is read as grey",
                      type.dropped_bands == 1 ? fmt::format("band {} is", shown + 1)
                                              : fmt::format("bands {} to {} are", shown + 1, type.bands));
    });
  }
  return found;
}

std::optional<PixelRange> find_pixel_range(const Split& split, int threads) {
  int64_t bytes = 1;
  for (const int64_t index : spread_examples(split, kPicturesRead)) bytes += split.identify(index).bytes;
  const std::vector<int64_t> chosen = spread_examples(
      split,
      std::clamp(std::min(split.size(), kPicturesRead) * kBytesRead / bytes, kHeadersRead, kPicturesRead));
  ThreadPool pool(std::min(threads, 8));
  std::vector<Histogram> histograms(pool.size());
  std::mutex mutex;
  double widest_type = 0;
  bool are_unsigned = true;
  pool.for_each(std::ssize(chosen), [&](int64_t i, int thread) {
    if (stop_requested()) return;
    with_file(split, chosen[i], [&](const PictureFile& file) {
      const SampleType type = file.sample_type().value_or(SampleType());
      if (!type.is_deep) return;
      file.read_samples([&](int64_t, int64_t, std::span<const DeepPixel> samples) {
        for (const DeepPixel& sample : samples) {
          for (int c = 0; c < 3 && sample.alpha > 0; ++c) histograms[thread].add(sample.colour[c]);
        }
      });
      const std::scoped_lock lock(mutex);
      widest_type = std::max(widest_type, type.full_range.high);
      are_unsigned &= type.is_unsigned;
    });
  });
  if (stop_requested()) throw Stopped();
  for (size_t i = 1; i < histograms.size(); ++i) histograms[0].add(histograms[i]);
  const std::optional<PixelRange> range = histograms[0].range();
  if (!range || range->low == range->high || (are_unsigned && range->high - range->low > widest_type / 2))
    return std::nullopt;
  return rounded_outward(*range);
}

}  // namespace gradus
