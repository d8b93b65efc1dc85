#pragma once

#include "gradus/tensorboard.h"
#include "train/run/experiment.h"
#include "train/run/observer.h"

namespace gradus {

/// A writer for the folder, which draws the graph unless an earlier one has.
EventWriter writer_with_graph(const fs::path& folder, const Graph& graph);

/// Writes each report for TensorBoard, into train/ and validation/ of a folder, with the graph and any
/// histograms.
class TensorBoardLog : public Observer {
 public:
  /// First drops the events that the run will write again. Writes nothing without `tensorboard.enabled`.
  TensorBoardLog(const fs::path& folder, Experiment& experiment);
  void on_report(const Report& report) override;

 private:
  void add_histograms(EventWriter& events, int64_t step);

  Experiment& run_;
  std::optional<EventWriter> train_, validation_;
};

}  // namespace gradus
