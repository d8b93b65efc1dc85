#pragma once

#include <vector>

#include "base/files.h"
#include "gradus/tensor.h"
#include "net/download.h"

namespace gradus {

struct Download {
  std::string name;
  std::vector<RemoteFile> files;
  Shape image;
  int64_t class_count = 0;
  std::string other_folder;          ///< Where torchvision or the archive would have put it.
  std::vector<std::string> classes;  ///< Empty where the files say.
};

const std::vector<Download>& named_downloads();

/// The data set's folder under `root`. It appears only when every file has come and been checked.
/// With GRADUS_DATA_MIRROR set, files come from <mirror>/<data set>/<file>.
fs::path ensure_downloaded(const Download& download, const fs::path& root);

}  // namespace gradus
