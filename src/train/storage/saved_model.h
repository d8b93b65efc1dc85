#pragma once

#include "settings/reader.h"
#include "train/storage/model_file.h"

// What the commands that take a MODEL share: finding its weights, its settings and its data.
namespace gradus {

struct SavedModel {
  ModelFile file;
  std::string_view prefix;  ///< Of the names of the weights that are wanted.
};

/// From a file or a run folder. `use` is last, best, ema or averaged.
SavedModel open_model(const fs::path& path, const std::string& use);

/// The settings that a file brings, for the user's to go on top: those that define its run, and where its
/// data lay.
SettingsReader settings_of(const ModelFile& file);

/// Reads the data that the settings name, labelled as the model's classes are, and resolves the settings.
/// Where it has no validation split, the part that the run held out is that; of other data, all of it.
Dataset open_data_for(const ModelFile& file, Settings& settings, const Dataset* arrays = nullptr);

}  // namespace gradus
