#pragma once

#include "train/run/experiment.h"
#include "train/storage/run_files.h"

// A run's one result: keeping it fit to validate and to save, and handing it over.

namespace gradus {

/// Exports the result, writes its report, and says what it is. Returns the exported files.
std::vector<fs::path> export_and_report(Experiment& run, const RunFiles& files);

}  // namespace gradus
