#include "data/survey.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "data/likeness_index.h"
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
      const CanvasCloser closer(canvases[thread]);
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
  std::vector<Likeness> likenesses;
  std::vector<int64_t> indices;
  std::mutex mutex;
  Survey result;
  result.validation_faults = read_all(data.validation, pool, [&](int64_t index, const Likeness& likeness) {
    const std::scoped_lock lock(mutex);
    likenesses.push_back(likeness);
    indices.push_back(index);
  });
  const LikenessIndex validation(std::move(likenesses));

  std::vector<std::atomic<int64_t>> first_twins(indices.size());
  for (std::atomic<int64_t>& first : first_twins) first = INT64_MAX;
  result.train_faults = read_all(data.train, pool, [&](int64_t index, const Likeness& likeness) {
    for (const int32_t candidate : validation.candidates(likeness)) {
      std::atomic<int64_t>& first = first_twins[candidate];
      if (first < index || !likeness.matches(validation[candidate])) continue;
      const std::scoped_lock lock(mutex);
      first = std::min(first.load(), index);
    }
  });
  for (size_t i = 0; i < indices.size(); ++i) {
    if (first_twins[i] != INT64_MAX) result.twins[indices[i]] = first_twins[i];
  }
  return result;
}

}  // namespace gradus
