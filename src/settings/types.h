#pragma once

#include <functional>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "formats/json.h"
#include "formats/yaml.h"

namespace gradus {

/// What values a setting takes.
struct SettingType {
  std::string allowed;  ///< In words, such as "a whole number from 1".
  Json schema;
  /// The value, or nothing if it is not allowed. It may also throw a more exact Error, naming `place`.
  std::function<std::optional<Json>(const Yaml& given, const std::string& place)> read;
  /// On a command line its value is taken as it stands, since a path may hold `#`, `: ` or brackets.
  bool is_text = false;
};

struct NumberRange {
  double least = 0;
  double most = std::numeric_limits<float>::max();
  bool above_least = false;
  bool below_most = false;
};

namespace setting_type {

SettingType whole(int64_t least, int64_t most = std::numeric_limits<int32_t>::max());
SettingType number(NumberRange range = {});
SettingType flag();
SettingType path();
/// A size with its unit, such as 512MiB, kept as text.
SettingType bytes();
/// A time with its unit, such as 10min, kept as text.
SettingType duration();
SettingType one_of(const std::vector<std::string>& names);
/// N or [height, width], read as [height, width].
SettingType size();
/// Distinct names, each exactly as written.
SettingType names();
SettingType transforms();
/// A split's name, with a slice or without.
SettingType split();

}  // namespace setting_type
}  // namespace gradus
