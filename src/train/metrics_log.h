#pragma once

#include "base/files.h"
#include "train/observer.h"

namespace gradus {

/// Starts a file afresh, and adds one JSON line to it for each report.
class MetricsLog : public Observer {
 public:
  explicit MetricsLog(fs::path path);
  void on_report(const Report& report) override;

 private:
  fs::path path_;
};

}  // namespace gradus
