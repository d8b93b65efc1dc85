#include "data/survey.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "data/likeness.h"
#include "gradus/error.h"

namespace gradus {
namespace {

/// Calls take(index, likeness) on the pool's threads, for each example that can be read.
template <class Take>
Survey::Faults read_all(const Split& split, ThreadPool& pool, const Take& take) {
  std::vector<Canvas> canvases(pool.size());
  Survey::Faults faults;
  std::mutex mutex;
  pool.for_each(split.size(), [&](int64_t index, int thread) {
    try {
      canvases[thread].open(split, index);
      take(index, Likeness(canvases[thread]));
    } catch (const Error& fault) {
      const std::scoped_lock lock(mutex);
      faults[index] = split_lines(fault.what()).front();
    }
  });
  return faults;
}

}  // namespace

Survey survey(const Dataset& data, ThreadPool& pool) {
  struct Known {
    Likeness likeness;
    int64_t index;
  };
  const auto brightness = [](const Known& known) { return known.likeness.brightness(); };
  std::vector<Known> validation;
  validation.reserve(data.validation.size());
  std::mutex mutex;

  Survey result;
  result.validation_faults = read_all(data.validation, pool, [&](int64_t index, const Likeness& likeness) {
    const std::scoped_lock lock(mutex);
    validation.push_back({likeness, index});
  });
  std::ranges::sort(validation, {}, brightness);
  result.train_faults = read_all(data.train, pool, [&](int64_t index, const Likeness& likeness) {
    const auto bound = [&](float reach) {
      return std::ranges::lower_bound(validation, likeness.brightness() + reach, {}, brightness);
    };
    for (const Known& known :
         std::span(bound(-Likeness::kBrightnessReach), bound(Likeness::kBrightnessReach))) {
      if (!likeness.matches(known.likeness)) continue;
      const std::scoped_lock lock(mutex);
      int64_t& first = result.twins.emplace(known.index, index).first->second;
      first = std::min(first, index);
    }
  });
  return result;
}

}  // namespace gradus
