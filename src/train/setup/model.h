#pragma once

#include "models/census.h"
#include "settings/run_config.h"

// From a run's config to the model.
namespace gradus {

const Model& model_of(const RunConfig& config);
/// Refuses those that the model cannot take.
ModelOptions options_of(const RunConfig& config, int64_t image_channels);

/// The model that the settings name, applied to images. `progress` and `masks` are as in ModelOptions.
Assembly assemble(const RunConfig& config, const Scope& scope, Value images, Value progress = {},
                  const std::map<std::string, Value>& masks = {});
/// The same, with ModelOptions::keeps_patches.
Assembly assemble_with_patches(const RunConfig& config, const Scope& scope, Value images);
/// Its layers, parameters and FLOPs, for images of this [H, W, C].
Census census_of(const RunConfig& config, const Shape& image);

}  // namespace gradus
