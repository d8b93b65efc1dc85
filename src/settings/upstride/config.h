#pragma once

#include <map>
#include <set>

#include "base/files.h"
#include "settings/table.h"
#include "settings/upstride/keys.h"

namespace gradus::upstride {

/// What files and a command line in UpStride's dialect say. What is read later wins, and a value is checked
/// only if it has won. It knows which keys were looked at, so that none is dropped in silence.
class Config {
 public:
  struct Given {
    Yaml value;
    std::string origin;  ///< Such as "a.yml, line 3".
  };

  void read_file(const fs::path& path);
  /// From `--name word...`.
  void read_option(const std::string& name, const std::vector<std::string>& words);

  /// Whether the model is named as in the flat layout.
  bool is_flat() const { return given_.contains("model_name") && !given_.contains("model.name"); }

  // These take a key's nested name.
  bool is_given(std::string_view name) const { return spelling_of(name).has_value(); }
  /// The value, or else the default, which may be null. The key then counts as used.
  template <class T = Json>
  T get(std::string_view name) {
    used_.emplace(name);
    return value_of(name).get<T>();
  }
  /// The same, but it throws where there is no default.
  Json expect(std::string_view name);
  /// For a message: the key as it was written, after its origin if the user gave it.
  std::string place(std::string_view name) const;

  /// The settings of gradus's own that were given, by name.
  const std::map<std::string, Given>& native() const { return native_; }
  /// As they were written: the keys that were given and not used. Throws if one has a wrong value.
  std::vector<std::string> unused() const;
  /// All that was given or used, without the credentials. It reads back as the same.
  Json to_json() const;

 private:
  void read(const std::string& name, const Yaml& value, const std::string& source, int line);
  std::optional<std::string> spelling_of(std::string_view name) const;
  const std::string& usual_name(const Key& key) const;
  Json value_of(std::string_view name) const;

  std::map<std::string, Given> given_, native_;
  std::set<std::string, std::less<>> used_;
};

}  // namespace gradus::upstride
