#pragma once

#include <string_view>

#include "base/files.h"

namespace gradus {

/// Writes the plain files of a .tar.gz into a folder, under their last names: no path in it is followed.
void unpack_flat(const fs::path& file, const fs::path& folder);

/// Writes the plain files of a zip or tar file into a new folder. Symbolic links are left out. It refuses a
/// path that leads outside, and more than 256 MiB plus 100 times the archive's size, in which each file and
/// each folder counts as 4 KiB at least.
void unpack(const fs::path& file, const fs::path& folder);

/// Writes a .tar.gz of some files in a folder or below it. Their paths start with the folder's name.
void pack_files(const fs::path& folder, const std::vector<fs::path>& files, const fs::path& output);

}  // namespace gradus
