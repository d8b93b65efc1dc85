#pragma once

#include "data/dataset.h"
#include "settings/reader.h"
#include "settings/run_config.h"
#include "train/ranks/ranks.h"
#include "train/resolve/time_limit.h"
#include "train/storage/model_file.h"
#include "train/storage/outcomes.h"

// From the user's settings, the data and the weights to a RunConfig. A setting takes the first value that it
// finds in: what the user gave, the config of the run that is resumed, the weights, a recipe, the data, and
// its default.
namespace gradus {

struct Resolved {
  RunConfig config;
  Dataset data;  ///< With its classes and its validation split.
  Json marker;   ///< The contents of run.json. Only resolve_training sets it.
  /// From resolve_evaluation, for a probe on the very data that it trained on: the outcomes of its
  /// cross-validation.
  std::vector<Outcome> outcomes;
};

/// For a run, new or resumed. It names the run's folder. `arrays` take the place of data.source.
Resolved resolve_training(Settings settings, const Dataset* arrays, const Ranks& ranks,
                          const Estimator& estimate);
/// For a run that is only planned or timed, and has no folder.
Resolved resolve_dry_run(Settings settings, const Dataset* arrays = nullptr, const Ranks& ranks = {},
                         const Estimator& estimate = {});
/// The same. Unless the settings name data, the images have the size that the model was designed for.
Resolved resolve_benchmark(Settings settings, const Ranks& ranks);
/// For a model without data or weights.
RunConfig resolve_model(Settings settings);

// For a saved model. Labels follow the model's class order, and classes that it lacks are dropped.

/// The settings stored in a file, which the user's override: those that define its run, and where its
/// data lay. An export does not know that, but the run folder that it lies in does.
SettingsReader settings_of(const ModelFile& file);
/// The same, with the device and the data's place of a run.
Settings settings_of(const ModelFile& file, const RunConfig& run);
/// Without data. For another tool's file, the weights tell the number of classes and of channels.
RunConfig resolve_inference(ModelFile& file, Settings settings);
/// The `train` split is what the run trained on. For other data that has no validation split, it is the whole
/// data set, and nothing validates.
Resolved resolve_training_data(const ModelFile& file, Settings settings, const Dataset* arrays = nullptr);
/// The `validation` split is what the model is to be scored on: the data's own, or else all of the data, but
/// without what the run trained on.
Resolved resolve_evaluation(const ModelFile& file, Settings settings, const Ranks& ranks = {},
                            const Dataset* arrays = nullptr);

}  // namespace gradus
