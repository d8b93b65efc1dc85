#pragma once

#include "train/report/history.h"
#include "train/report/review.h"
#include "train/storage/run_files.h"

// report.html: one page that has no scripts and refers to no other file.
namespace gradus {

/// A probe has no history.
void write_report(const RunFiles& files, const Review& review, const History* history);
/// With any content. `subject` says in words what the page is about.
void write_report(const RunFiles& files, const RunConfig& config, const Dataset& data,
                  const std::string& subject, const Html& content);

/// suspect_labels.csv, if the result has findings.
void write_suspects(const RunFiles& files, const Result& result);

}  // namespace gradus
