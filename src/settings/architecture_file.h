#pragma once

#include "models/options.h"
#include "settings/settings.h"

// The file that a search writes: a comment that names the model, and a line `layer: width` for each layer.
namespace gradus {

/// Of model.architecture: the path of such a file, or its mapping.
SettingType architecture_type();

/// Replaces a path in model.architecture with the file's widths, so that what a run saves does not need the
/// file. The file's model is taken unless one is named.
void read_architecture_file(Settings& settings);

std::string architecture_text(const std::string& model, const Architecture& widths);

}  // namespace gradus
