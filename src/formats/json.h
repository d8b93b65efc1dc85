#pragma once

#include <nlohmann/json_fwd.hpp>

namespace gradus {

/// Objects keep the order of their keys. Code that looks inside one includes <nlohmann/json.hpp>.
using Json = nlohmann::ordered_json;

}  // namespace gradus
