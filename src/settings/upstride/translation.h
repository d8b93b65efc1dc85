#pragma once

#include "base/messages.h"
#include "settings/reader.h"
#include "settings/upstride/config.h"

namespace gradus::upstride {

/// Translates the config, and adds it to what the reader has read.
void read_config(SettingsReader& reader, Config config);

/// Turns a config in UpStride's dialect into settings. Nothing else in gradus knows the dialect.
class Translation {
 public:
  /// Those of gradus's own settings that the config holds win over what is translated.
  Translation(Config config, Settings& settings);

  /// Each key that has no effect is in one of them.
  const std::vector<Warning>& warnings() const { return warnings_; }
  const Config& config() const { return config_; }

 private:
  void translate_model();
  void translate_algebra();
  void translate_data();
  void translate_optimizer();
  /// The name and the momentum of the optimizer under `keys`, to the settings under `section`.
  void translate_optimizer_kind(const std::string& section, const std::string& keys);
  void translate_schedule();
  void translate_search();
  void translate_run();
  void translate_folders();
  void translate_monitoring();

  /// Whether the command, or else the config's keys, ask for a search.
  bool asks_for_search();
  /// -1 for plain layers, or else 0 to 3.
  int algebra_type();
  std::string experiment_name();

  bool is_overridden(std::string_view setting) const {
    return config_.native().contains(std::string(setting));
  }
  /// Sets a setting, on account of a key.
  void set(std::string_view setting, const Json& value, std::string_view key);
  /// The same, where a setting that is given itself leaves the key its other effects.
  void imply(std::string_view setting, const Json& value, std::string_view key);
  /// Sets it to the key's value. An empty text leaves it unset.
  void copy(std::string_view setting, std::string_view key);
  /// Warns of the key, if it is given.
  void pass_over(std::string_view key, std::string_view reason);

  Config config_;
  Settings& settings_;
  std::vector<Warning> warnings_;
  bool is_search_;
};

/// One of the dataloader's two lists, as a list of gradus's transforms.
Json translate_transforms(Config& config, std::string_view list);

}  // namespace gradus::upstride
