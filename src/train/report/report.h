#pragma once

#include "train/report/html.h"
#include "train/report/review.h"
#include "train/run/experiment.h"
#include "train/storage/run_files.h"

namespace gradus {

/// Writes report.html: one page that has no scripts and refers to no other file. `steps` is 0 for a probe,
/// which has no curves. `result` says in words which weights were exported.
void write_report(const RunFiles& files, const RunConfig& config, const Dataset& data, int64_t steps,
                  const Review& review, const std::string& result);
/// The same, with this HTML in place of the review.
void write_report(const RunFiles& files, const RunConfig& config, const Dataset& data, int64_t steps,
                  const Html& verdict, const Html& sections);

}  // namespace gradus
