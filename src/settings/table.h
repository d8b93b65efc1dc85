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

/// The member of a RunConfig that holds a setting's value.
struct Member {
  template <class T>
    requires(!std::is_same_v<T, Member>)
  Member(T& member) : assign([&](const Json& value) { member = value.is_null() ? T() : value.get<T>(); }) {}
  template <class T>
  Member(std::optional<T>& member)
      : assign([&](const Json& value) {
          member = value.is_null() ? std::optional<T>() : std::optional<T>(std::in_place, value.get<T>());
        }) {}

  std::function<void(const Json& value)> assign;
};

struct Setting {
  std::string_view name;
  Member member;
  SettingType type;
  Json fallback;  ///< Null: off, or worked out from the data and the model.
  SettingKind kind;
  std::string_view help;
  bool is_secret = false;  ///< Such a value is never saved or shown.
};

/// Each setting, declared once. Parsing, help, the schema and the reference page all come from here.
const std::vector<Setting>& setting_table();

}  // namespace gradus
