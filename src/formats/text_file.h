#pragma once

#include "base/files.h"

namespace gradus {

/// Whether ICU knows an encoding by this name.
bool is_encoding(const std::string& name);

/// From the encoding that a byte-order mark names, or else from `encoding`, to UTF-8. Bytes that are no text
/// in it are refused, with their line and this advice.
std::string decode_text(std::string_view bytes, const std::string& place,
                        const std::string& encoding = "UTF-8", std::string_view advice = "save it in UTF-8");

inline std::string read_text_file(const fs::path& path, int64_t max_bytes) {
  return decode_text(read_file(path, max_bytes), path.string());
}

}  // namespace gradus
