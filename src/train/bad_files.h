#pragma once

#include <set>

#include "data/loader.h"
#include "settings/settings.h"

namespace gradus {

/// Warns once of each picture file that cannot be read. It throws once they are over a tenth of the data, or
/// at the first with data.strict.
class BadFiles {
 public:
  BadFiles(const Settings& settings, const Dataset& data);

  /// The options, for a loader of this split that reports here.
  Loader::Options watching(const Split& split, Loader::Options options);

 private:
  void add(const Split& split, int64_t index, const Error& fault);

  bool is_strict_;
  std::string source_;
  int64_t files_;
  std::set<std::pair<const Split*, int64_t>> met_;
};

}  // namespace gradus
