#pragma once

#include <string_view>

#include "base/files.h"

namespace gradus {

/// Writes the plain files of a .tar.gz into a folder, under their last names: no path in it is followed.
void unpack_flat(const fs::path& file, const fs::path& folder);

/// Writes a .tar.gz of some files in a folder or below it. Their paths start with the folder's name.
void pack_files(const fs::path& folder, const std::vector<fs::path>& files, const fs::path& output);

}  // namespace gradus
