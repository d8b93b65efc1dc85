#pragma once

#include <vector>

#include "base/files.h"
#include "net/download.h"

namespace gradus {

struct Download {
  std::string name;
  std::vector<RemoteFile> files;
  std::vector<std::string> classes;  ///< Empty where the files say, or the labels are the names.
};

const std::vector<Download>& named_downloads();

/// The data set's folder under `root`. It appears only when every file has come and been checked.
/// With GRADUS_DATA_MIRROR set, files come from <mirror>/<data set>/<file>.
fs::path ensure_downloaded(const Download& download, const fs::path& root);

}  // namespace gradus
