#pragma once

#include <string>

#include "base/stopwatch.h"
#include "train/run/observer.h"

namespace gradus {

/// Prints each report on stdout, and a progress bar on stderr if that is a terminal.
class Console : public Observer {
 public:
  Console(int64_t steps_done, int64_t steps);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() override;

  bool awaits(const Position& /*at*/) const override {
    return on_terminal_ && watch_.seconds() > next_drawing_ + 1;
  }
  void on_step(const Position& at, const StepResult& result) override;
  void on_report(const Report& report) override;

 private:
  int64_t first_step_, steps_;
  bool on_terminal_;
  Stopwatch watch_;
  double next_drawing_ = 0;
  int64_t examples_ = 0;
  std::string bar_;
};

}  // namespace gradus
