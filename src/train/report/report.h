#pragma once

#include "train/experiment.h"
#include "train/storage/run_files.h"

namespace gradus {

/// Writes report.html: one page that has no scripts and refers to no other file.
void write_report(const RunFiles& files, Experiment& experiment);
/// The same with the curves, and with this HTML in place of the rest.
void write_report(const RunFiles& files, const Experiment& experiment, const std::string& verdict,
                  const std::string& sections);

}  // namespace gradus
