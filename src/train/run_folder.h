#pragma once

#include "base/files.h"
#include "data/dataset.h"
#include "settings/settings.h"

namespace gradus {

/// The version of a run folder's layout and of the metadata in its weights.
inline constexpr int kRunFormat = 1;

struct RunFolder {
  fs::path path;
  bool held_this_run = false;
};

/// Names the folder in `settings` if the user did not, and writes run.json, config.yaml and classes.txt.
/// Refuses a folder that holds a different run, or such files of someone else's.
RunFolder open_run_folder(Settings& settings, const Dataset& data);

}  // namespace gradus
