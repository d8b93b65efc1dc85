#pragma once

#include <string>
#include <string_view>

namespace gradus {

/// The SHA-256 of the bytes, in hexadecimal.
std::string sha256(std::string_view bytes);
/// The name that git gives a file with these bytes.
std::string git_hash(std::string_view bytes);

}  // namespace gradus
