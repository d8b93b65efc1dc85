#pragma once

#include <set>

#include "data/loader.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"

namespace gradus {

/// Warns once of each picture file that cannot be read. It throws once they are over a tenth of the data, or
/// at the first with data.strict. Among several ranks, the leader warns and counts.
class BadFiles {
 public:
  BadFiles(const RunConfig& config, const Dataset& data, Ranks ranks);

  /// The options, for the loader of one more split, which reports here.
  Loader::Options watching(Loader::Options options);
  /// Hands the leader what the others have met. All ranks must call it together.
  void collect();

 private:
  /// The line names the file by its split and index, and then after a tab the fault.
  void add(std::string_view line);

  bool is_strict_;
  std::string source_;
  int64_t files_;
  Ranks ranks_;
  int splits_ = 0;
  std::set<std::string> met_;
  std::string uncollected_;
};

}  // namespace gradus
