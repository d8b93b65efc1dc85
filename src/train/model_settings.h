#pragma once

#include "models/census.h"
#include "settings/settings.h"

// From the settings under `model` to the model.
namespace gradus {

/// Gives model.dropout the model's own rate, and model.drop_path too where that is not 0.
void fill_in_model_rates(Settings& settings);

/// The model that the settings name, applied to images. `progress` is as in ModelOptions.
Assembly assemble(const Settings& settings, const Scope& scope, Value images, Value progress = {});
/// Its layers, parameters and FLOPs, for images of this [H, W, C].
Census census_of(const Settings& settings, const Shape& image);

}  // namespace gradus
