#pragma once

#include "train/experiment.h"
#include "train/run_files.h"

namespace gradus {

/// Writes report.html: one page that has no scripts and refers to no other file.
void write_report(const RunFiles& files, Experiment& experiment);

}  // namespace gradus
