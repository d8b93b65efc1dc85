#pragma once

#include "data/dataset.h"
#include "settings/run_config.h"
#include "train/storage/run_files.h"

namespace gradus {

/// The examples that earlier runs have trained a run's first weights on. A score on those flatters.
class Lineage {
 public:
  /// As the run's folder has it.
  explicit Lineage(const RunFiles& run);
  /// The same, or for a run that has not begun, from the run of model.weights.
  Lineage(const RunConfig& config, const Dataset& data);

  void save(const RunFiles& run) const;
  std::vector<bool> find_seen(const Split& split) const;
  /// A note for the user, if some of the split has been seen.
  std::optional<std::string> flattery(const Split& split) const;

 private:
  std::vector<uint64_t> digests_;  // Ascending.
};

}  // namespace gradus
