#pragma once

#include <map>

#include "base/thread_pool.h"
#include "data/dataset.h"

namespace gradus {

/// What reading every example of a data set shows.
struct Survey {
  /// By index: why an example cannot be read, in one line that names it.
  using Faults = std::map<int64_t, std::string>;

  Faults train_faults, validation_faults;
  /// For each validation example that has one, the first training example with the same picture.
  std::map<int64_t, int64_t> twins;
};

Survey survey(const Dataset& data, ThreadPool& pool);

}  // namespace gradus
