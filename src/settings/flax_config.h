#pragma once

#include <string>

#include "formats/yaml.h"

namespace gradus {

/// The lines `config.KEY = LITERAL` of a Flax example's Python config, as a mapping. Nothing is run, and any
/// other statement that could set a key is refused.
Yaml parse_flax_config(const std::string& text, const std::string& source);

}  // namespace gradus
