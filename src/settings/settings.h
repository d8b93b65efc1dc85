#pragma once

#include <map>
#include <memory>

#include "base/error.h"
#include "settings/table.h"

namespace gradus {

struct Model;

/// A checked value for each setting of the table, and where the user gave it. Only the readers and the
/// resolver look values up by name; all other code has a RunConfig.
class Settings {
 public:
  Settings();

  template <class T = Json>
  T get(std::string_view name) const {
    return slot(name).value.get<T>();
  }
  /// Nothing where the value is null.
  template <class T>
  std::optional<T> find(std::string_view name) const {
    return slot(name).value.is_null() ? std::nullopt : std::optional(get<T>(name));
  }
  bool is_given(std::string_view name) const { return !slot(name).origin.empty(); }

  /// Checks and takes what the user gave. `origin` is such as "a.yaml, line 3".
  void give(const Setting& setting, const Yaml& value, const std::string& origin);
  /// The same for a value that has been checked before.
  void take(std::string_view name, Json value, std::string origin);
  /// Takes a value that was worked out.
  void set(std::string_view name, Json value);
  /// The same, where the value is still null.
  void fill_in(std::string_view name, Json value);

  /// For an error: the setting's name, after its origin if the user gave it.
  std::string place(std::string_view name) const;
  /// The values in their sections, as a config file has them. Secrets are null.
  Json to_json(bool (*is_wanted)(const Setting&) = nullptr) const;
  std::string to_yaml() const;

  /// What model.name stands for, where that is in no table.
  std::shared_ptr<const Model> own_model;
  /// Whether they come from another trainer's config, which keeps the meaning that it has there.
  bool is_translated = false;

 private:
  struct Slot {
    Json value;
    std::string origin;
  };
  const Slot& slot(std::string_view name) const { return slots_.at(name); }
  std::map<std::string_view, Slot> slots_;
};

/// Each setting of the kind that differs, as "seed (0 there, 1 here)".
std::vector<std::string> differences_between(const Settings& there, const Settings& here, SettingKind kind);

/// A mapping, with a line for each key.
std::string to_block_yaml(const Json& tree, size_t indent = 0);
/// A value on one line, such that every YAML reader takes it for the same.
std::string to_flow_yaml(const Json& value);

}  // namespace gradus
