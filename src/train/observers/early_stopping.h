#pragma once

#include "train/run/experiment.h"
#include "train/run/observer.h"

namespace gradus {

/// Ends a run whose validation score has not gained for `early_stopping.patience` epochs.
class EarlyStopping : public Observer {
 public:
  explicit EarlyStopping(Experiment& experiment) : run_(experiment) {}
  void on_report(const Report& report) override;
  bool ends_run() const override;

 private:
  Experiment& run_;
};

}  // namespace gradus
