#pragma once

#include "data/layout/folder_layout.h"

namespace gradus {

/// A second reading of the folders that seem to be the training classes, with the settings that choose.
/// Folders that data.classes lists raise no doubt.
std::optional<Error> doubt_about_classes(const fs::path& root, const SplitFolder& train, const Names& listed);

}  // namespace gradus
