#pragma once

#include "train/report/html.h"
#include "train/report/review.h"
#include "train/run/experiment.h"
#include "train/storage/run_files.h"

namespace gradus {

/// Writes report.html: one page that has no scripts and refers to no other file. The result is of that step.
void write_report(const RunFiles& files, const Experiment& experiment, const Review& result, int64_t step);
/// The same with the curves, and with this HTML in place of the rest.
void write_report(const RunFiles& files, const Experiment& experiment, const Html& verdict,
                  const Html& sections);

}  // namespace gradus
