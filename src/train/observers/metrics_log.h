#pragma once

#include "base/files.h"
#include "train/run/experiment.h"
#include "train/run/observer.h"

namespace gradus {

/// Adds one JSON line to a file for each report.
class MetricsLog : public Observer {
 public:
  /// First drops the lines that an unbroken run would not have written by now.
  MetricsLog(fs::path path, const Experiment& experiment);
  void on_report(const Report& report) override;

 private:
  fs::path path_;
};

/// A line of metrics.jsonl, with its newline.
std::string metrics_line(const Report& report);

}  // namespace gradus
