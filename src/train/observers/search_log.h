#pragma once

#include "gradus/tensorboard.h"
#include "train/run/experiment.h"
#include "train/run/observer.h"
#include "train/search/alpha_file.h"
#include "train/storage/run_files.h"

namespace gradus {

/// After each pass of a search, prints a line and writes its metrics for TensorBoard; after each epoch, adds
/// to alpha.json. It comes before the checkpointer.
class SearchLog : public Observer {
 public:
  /// First drops what the run will write again. Its output numbers the epochs from `first_epoch`.
  SearchLog(RunFiles files, Experiment& experiment, const SearchSpace& space, int first_epoch);
  void on_report(const Report& report) override;
  void between_steps() override;

 private:
  bool has_ended_pass() const;
  int64_t epoch_of(const Position& at) const { return first_epoch_ + at.epoch; }

  RunFiles files_;
  Experiment& run_;
  const SearchSpace& space_;
  int first_epoch_;
  std::optional<EventWriter> train_, validation_, architecture_;
  std::optional<Report> evaluation_;
  AlphaHistory history_;
};

}  // namespace gradus
