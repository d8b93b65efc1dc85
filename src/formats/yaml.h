#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gradus {

/// YAML with every scalar still as it was written: only its reader knows whether `no` or `007` is a name.
struct Yaml {
  enum class Kind : uint8_t { scalar, list, map };

  /// Whether this is nothing, or YAML's or Python's word for it.
  bool is_null() const;
  /// The value of a key, or null, also where this is no map.
  const Yaml* find(std::string_view key) const;

  Kind kind = Kind::scalar;
  std::string text;
  bool quoted = false;
  std::vector<Yaml> items;  ///< Of a list; of a map, keys and values by turns.
  int line = 1;
};

/// One YAML or JSON document, at most 16 levels deep and with 100,000 values. Errors name `source`.
Yaml parse_yaml(const std::string& text, const std::string& source);

}  // namespace gradus
