#pragma once

#include "base/files.h"
#include "train/report/chart.h"
#include "train/step/timeline.h"

namespace gradus {

/// A run's metrics.jsonl, against the epochs.
class History {
 public:
  History(const fs::path& metrics, const Timeline& timeline);

  /// The epochs that are done after so many steps, with a fraction.
  double epochs_at(int64_t step) const;
  /// The charts of the loss and of the score, with a mark at the step of the exported weights, if any.
  Html section(bool is_multi_label, std::optional<int64_t> exported_step) const;
  /// In words, if the validation loss has risen again or the training score is far ahead.
  std::optional<std::string> overfitting(int64_t exported_step) const;
  /// Whether the validation loss still fell markedly in the last epoch.
  bool is_still_gaining() const;

 private:
  struct Line {
    std::string kind;
    int64_t step = 0;
    std::map<std::string, double> metrics;
  };
  std::vector<Curve> curves(const std::string& metric, double scale) const;
  std::vector<Curve::Point> points(std::string_view kind, const std::string& metric, double scale = 1) const;

  const Timeline& timeline_;
  std::vector<Line> lines_;
};

}  // namespace gradus
