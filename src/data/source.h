#pragma once

#include "base/files.h"
#include "data/dataset.h"

namespace gradus {

/// Reads a folder, whose layout is detected, or else a named data set. Downloads are kept under `downloads`.
Dataset open_source(const std::string& source, const fs::path& downloads);

/// Where downloads are kept unless the user says otherwise.
fs::path default_download_folder();

}  // namespace gradus
