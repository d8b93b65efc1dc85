#pragma once

#include <string>

#include "base/error.h"
#include "base/files.h"

// Data sets that are known by their names in TensorFlow Datasets, which must have prepared them.
namespace gradus {

/// Whether it is one of the usual ones for classifying pictures, such as food101 or imagenette/160px-v2.
bool is_tfds_name(std::string_view name);
/// $TFDS_DATA_DIR, or else ~/tensorflow_datasets.
fs::path default_tfds_folder();
/// Where the versions of a data set lie under such a folder.
fs::path tfds_folder_of(const std::string& name, const fs::path& root);
/// Says how to prepare it.
Error not_prepared(const std::string& name, const fs::path& root);

}  // namespace gradus
