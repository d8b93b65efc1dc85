#pragma once

#include "base/files.h"

namespace gradus {

/// Whether it ends in .zip, .tar, .tar.gz or the like, in any case.
bool is_archive_name(std::string_view name);

/// The folder in the cache that has an archive's files. It is unpacked once, and again if it changes.
fs::path unpacked(const fs::path& archive);

}  // namespace gradus
