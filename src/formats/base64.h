#pragma once

#include <optional>
#include <string>

namespace gradus {

std::string to_base64(std::string_view bytes);
/// Nothing if the text is not Base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace gradus
