#pragma once

#include "base/files.h"
#include "data/dataset.h"
#include "settings/settings.h"

namespace gradus {

/// The version of a run folder's layout and of the metadata in its weights.
inline constexpr int kRunFormat = 1;

/// A run's folder, which no other process can open meanwhile.
class RunFolder {
 public:
  /// Names the folder in `settings` if the user did not, and writes run.json, config.yaml and classes.txt.
  /// Refuses one that holds a different run, one that went beyond `steps`, or such files of someone else's.
  RunFolder(Settings& settings, const Dataset& data, int64_t steps);

  fs::path metrics_file() const { return path_ / "metrics.jsonl"; }
  fs::path export_file() const { return path_ / "export" / "model.safetensors"; }
  bool held_this_run() const { return held_this_run_; }

 private:
  fs::path path_;
  FolderLock lock_;
  bool held_this_run_;
};

}  // namespace gradus
