#pragma once

#include "data/source.h"

// Finds the pictures, the labels and the splits of a data set of picture files. docs/data.md has the rules.
namespace gradus {

/// Nothing if the folder has no picture. It reads the splits that are chosen, whole.
std::optional<Dataset> read_picture_folder(const fs::path& folder, const SourceOptions& options);
/// The same for one table of files and labels.
Dataset read_label_table(const fs::path& table, const SourceOptions& options);

}  // namespace gradus
