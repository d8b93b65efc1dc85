#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace gradus {

/// Copying, comparing and printing a value all recurse.
inline constexpr int kDeepestJson = 16;

/// JSON that comes from a file or a server. The result is_discarded() if the text is malformed, or nested
/// more deeply than that. Keys are sorted, since keeping their order takes quadratic time.
nlohmann::json parse_json(std::string_view text);

/// Why parse_json discards a text, in words that can follow the name of its file.
std::string json_fault(std::string_view text);

}  // namespace gradus
