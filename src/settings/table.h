#pragma once

#include <string_view>
#include <vector>

#include "settings/types.h"

namespace gradus {

enum class SettingKind : uint8_t {
  identity,     ///< Defines the run.
  length,       ///< Says where it ends.
  operational,  ///< Changes results by rounding at most.
};

struct Setting {
  std::string_view name;
  SettingType type;
  Json fallback;  ///< Null: off, or worked out from the data and the model.
  SettingKind kind;
  std::string_view help;
  bool is_secret = false;  ///< Such a value is never saved or shown.
};

/// Each setting, declared once. Parsing, help, the schema and the reference page all come from here.
const std::vector<Setting>& setting_table();

}  // namespace gradus
