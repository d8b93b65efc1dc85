#pragma once

#include "train/run/experiment.h"
#include "train/storage/run_files.h"

namespace gradus {

/// The folder that a run writes to. No other process can train in it meanwhile.
class RunFolder {
 public:
  /// Writes nothing. `marker` is what run.json is to hold. Refuses a folder that holds a
  /// different run, or files of someone else's that a run would replace.
  RunFolder(const RunConfig& config, Json marker);

  const RunFiles& files() const { return files_; }
  /// The checkpoint to go on from, or null.
  ModelFile* checkpoint() { return checkpoint_ ? &*checkpoint_ : nullptr; }

  /// Makes the folder ready for the experiment's next step. Refuses if the run there went further than
  /// this one will, or if there is no room for a checkpoint.
  void prepare(const Experiment& experiment);
  /// The same for a probe, whose export has this size.
  void prepare_probe(const RunConfig& config, const Dataset& data, int64_t bytes);

 private:
  /// For a run that is at `step`, and writes files of `bytes`.
  void prepare_at(const RunConfig& config, const Dataset& data, int64_t step, int64_t bytes);

  RunFiles files_;
  Json marker_;
  std::optional<FolderLock> lock_;
  std::optional<ModelFile> checkpoint_;
};

}  // namespace gradus
