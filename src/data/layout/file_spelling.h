#pragma once

#include "base/files.h"

namespace gradus {

/// With each letter and its accents as one character: Unicode's NFC.
std::string composed(const std::string& name);

/// A path from `root` as the file system spells it, where it was written with `\` for `/`, or with accents in
/// Unicode's other form: macOS writes "e" and a combining accent where other systems write one letter.
std::string spelling_on_disk(const fs::path& root, std::string path);

}  // namespace gradus
