#pragma once

#include "gradus/tensorboard.h"
#include "train/run/experiment.h"
#include "train/run/observer.h"
#include "train/storage/run_files.h"

// What `layout: upstride` changes in the files of a run. Epochs count from 0 in them.
namespace gradus {

/// Gives each checkpoint that ends an epoch a link ckpt-EPOCH.safetensors, and lists those in an index.
void link_epochs(const RunFiles& files, const Timeline& timeline);

/// In place of TensorBoardLog: Keras's tags in train/ and validation/, a schedule that moves with each step
/// in metrics/, and gradients in grads/.
class UpstrideLog : public Observer {
 public:
  /// First drops the events that the run will write again. Writes nothing without `tensorboard.enabled`.
  UpstrideLog(const fs::path& folder, Experiment& experiment);
  void on_step(const Position& at, const StepResult& result) override;
  void on_report(const Report& report) override;

 private:
  void add_histograms(int64_t epoch);

  Experiment& run_;
  std::optional<EventWriter> train_, validation_, metrics_, gradients_;
  double decayed_loss_ = 0;  ///< Since this process began, like the next.
  double decayed_weight_ = 0;
};

}  // namespace gradus
