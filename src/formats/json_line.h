#pragma once

#include <nlohmann/json.hpp>

#include "formats/json.h"

namespace gradus {

/// On one line. A byte that is no UTF-8, as a file's name may have, becomes U+FFFD.
inline std::string as_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace gradus
