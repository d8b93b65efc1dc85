#pragma once

#include "train/storage/saved_model.h"

// The data for a saved model. Both functions read what the settings name, label it as the model's classes
// are, leave out any other classes, and resolve the settings.

namespace gradus {

/// Its `train` split is what the run trained on; of other data without a validation split, all of it.
Dataset open_training_data(const ModelFile& file, Settings& settings, const Dataset* arrays = nullptr);

/// Its `validation` split is what the model is to be scored on: the data's own, or else all of the data, but
/// without what the run trained on.
Dataset open_unseen_data(const ModelFile& file, Settings& settings);

}  // namespace gradus
