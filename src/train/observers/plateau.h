#pragma once

#include "train/run/experiment.h"
#include "train/run/observer.h"

namespace gradus {

/// Under the plateau schedule, cuts the rate once the validation loss has stopped falling.
class PlateauWatch : public Observer {
 public:
  explicit PlateauWatch(Experiment& experiment) : run_(experiment) {}
  void on_report(const Report& report) override;

 private:
  Experiment& run_;
};

}  // namespace gradus
