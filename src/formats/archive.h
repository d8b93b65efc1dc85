#pragma once

#include <string_view>

#include "base/files.h"

namespace gradus {

/// Writes the plain files of a .tar.gz into a folder, under their last names: no path in it is followed.
void unpack_flat(std::string_view archive_bytes, const fs::path& folder);

/// Writes a .tar.gz of a folder's plain files, each as FOLDER/NAME.
void pack_folder(const fs::path& folder, const fs::path& output);

}  // namespace gradus
