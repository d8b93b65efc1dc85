#pragma once

#include "models/census.h"
#include "settings/settings.h"

// From the settings under `model` to the model.
namespace gradus {

/// Gives model.dropout the model's own rate, and model.drop_path too where that is not 0.
void fill_in_model_rates(Settings& settings);

/// Records and names a model that is a function, for images of this [H, W, C].
void resolve_own_model(Settings& settings, const Shape& image);

const Model& model_of(const Settings& settings);
/// Refuses those that the model cannot take.
ModelOptions options_of(const Settings& settings, int64_t image_channels);

/// The model that the settings name, applied to images. `progress` and `masks` are as in ModelOptions.
Assembly assemble(const Settings& settings, const Scope& scope, Value images, Value progress = {},
                  const std::map<std::string, Value>& masks = {});
/// Its layers, parameters and FLOPs, for images of this [H, W, C].
Census census_of(const Settings& settings, const Shape& image);

}  // namespace gradus
