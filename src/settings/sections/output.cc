#include "settings/sections/sections.h"

namespace gradus {

std::vector<Setting> output_settings(SettingValues& config) {
  using namespace setting_type;
  using enum SettingKind;
  return {
      {"ema.decay", config.ema.decay, fraction(), nullptr, identity,
       "Makes the result a moving average of the weights, with this decay an update. By default there is "
       "none."},

      {"early_stopping.patience", config.early_stopping.patience, whole(1), nullptr, length,
       "The run ends after so many epochs without a gain in checkpoint.best_by, and its result is the best "
       "checkpoint. By default it goes on."},
      {"early_stopping.min_delta", config.early_stopping.min_delta, number(), 0.0, length,
       "What a gain must exceed. Accuracy runs from 0 to 1."},

      {"checkpoint.every_epochs", config.checkpoint.every_epochs, whole(0), 1, operational,
       "Epochs between two checkpoints; 0 for no such rule."},
      {"checkpoint.every_steps", config.checkpoint.every_steps, whole(0), nullptr, operational,
       "Steps between two checkpoints."},
      {"checkpoint.every_minutes", config.checkpoint.every_minutes, number(), 10.0, operational,
       "The longest time without a checkpoint; 0 for no limit."},
      {"checkpoint.keep", config.checkpoint.keep, whole(0), 5, operational,
       "How many of the newest checkpoints stay, besides the best; 0 for all."},
      {"checkpoint.best_by", config.checkpoint.best_by,
       one_of({"accuracy", "loss", "mean_average_precision"}), "accuracy", operational,
       "The validation figure that decides which checkpoint is the best. With several labels the default is "
       "mean_average_precision."},

      {"tensorboard.enabled", config.tensorboard.enabled, flag(), true, operational,
       "Whether to write scalars and the graph for TensorBoard."},
      {"tensorboard.dir", config.tensorboard.dir, path(), nullptr, operational,
       "Where they go. By default tensorboard/ in the run's folder."},
      {"tensorboard.histograms", config.tensorboard.histograms, flag(), false, operational,
       "Whether to add histograms of the weights and gradients after each epoch."},

      {"export.dir", config.exports.dir, path(), nullptr, operational,
       "Where a run leaves its model. By default export/ in its folder."},
      {"export.tensorrt_precision", config.exports.tensorrt_precision, one_of({"fp32", "fp16", "int8"}),
       nullptr, operational,
       "Adds an ONNX file of that precision there, as TensorRT_FP16/model.onnx or the like."},
  };
}

}  // namespace gradus
