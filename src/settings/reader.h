#pragma once

#include "base/files.h"
#include "base/messages.h"
#include "settings/settings.h"

namespace gradus {
/// What remains of a config in another program's dialect, once it has been turned into settings.
struct Translated {
  Json original;  ///< The config in its own words.
  std::vector<Warning> warnings;
};

/// The recipe that settings imply by themselves: finetune with weights, unless they search, and else scratch.
std::string implied_recipe(const Settings& settings);

/// Gathers settings from files and overrides. What is read later wins.
class SettingsReader {
 public:
  /// YAML, JSON, or a Flax example's .py, of at most 1 MiB.
  void read_file(const fs::path& path);
  /// YAML or JSON. Errors name `source`.
  void read_text(const std::string& text, const std::string& source);
  /// From `--key=value`, where the value is YAML, and the key may be a short name such as lr.
  void read_override(const std::string& given_key, const std::string& value,
                     const std::string& origin = "command line");

  void read_translated(const std::function<Translated(Settings& settings)>& translate);
  void use_model(std::shared_ptr<const Model> own) { settings_.own_model = std::move(own); }

  Settings finish();
  /// For the settings that a run has saved. Those of format 1 name no recipe, and get the one that they had.
  Settings finish_saved();

  /// For the user: what was ignored, and what was assumed.
  const std::vector<Warning>& warnings() const { return warnings_; }
  const std::vector<std::string>& notes() const { return notes_; }
  /// The config that was translated, or null.
  const Json& original_config() const { return original_config_; }

 private:
  void read_tree(const Yaml& tree, const std::string& source, bool is_flax);

  Settings settings_;
  std::optional<std::string> flax_file_;
  std::vector<Warning> warnings_;
  std::vector<std::string> notes_;
  Json original_config_;
};

}  // namespace gradus
