#pragma once

#include "train/probe/probe.h"
#include "train/run/experiment.h"
#include "train/storage/run_files.h"

// Handing over a run's one result. Each of these exports it, writes its report, says what it is, and returns
// the exported files.
namespace gradus {

/// The result is the probe that the run started from, if that validates better than the trained network.
std::vector<fs::path> export_and_report(Experiment& run, const RunFiles& files);

std::vector<fs::path> export_and_report(Probe& probe, const ProbeCheckpoint& classifier,
                                        const RunFiles& files);

}  // namespace gradus
