#include "train/resolve/earlier_run.h"

#include <algorithm>

#include "base/digest.h"
#include "base/table.h"
#include "base/text.h"
#include "data/digests.h"
#include "train/resolve/steps.h"
#include "train/setup/weights_source.h"

namespace gradus {
namespace {

/// Settings at their defaults stay out of the hash, so that a later release's new ones do not change it.
std::string hashed_name(const Settings& settings, const Dataset& data) {
  Settings usual;
  usual.own_model = settings.own_model;
  usual.set("model.name", settings.get("model.name"));
  fill_in_model_rates(usual);
  usual.set("model.name", nullptr);
  usual.set("recipe", implied_recipe(settings));
  std::string identity = fingerprint(data);
  for (const Setting& setting : setting_table()) {
    if (setting.kind != SettingKind::identity || settings.get(setting.name) == usual.get(setting.name))
      continue;
    identity += fmt::format("\n{}={}", setting.name, settings.get(setting.name).dump());
  }
  std::string name = fmt::format("{}-{:.40}", settings.get<std::string>("model.name"), printable(data.name));
  std::ranges::replace_if(
      name, [](char letter) { return letter == '/' || letter == '\\' || letter == ' '; }, '_');
  return fmt::format("runs/{}-{:.8}", name, sha256(identity));
}

/// A config in the dialect of Flax's examples also implies a value that it does not give.
bool is_asked_for(const Settings& settings, const Setting& setting) {
  return settings.is_given(setting.name) || settings.get(setting.name) != setting.fallback;
}

/// `auto` and null ask for a value to be worked out, which the run has done.
bool is_chosen(const Settings& settings, std::string_view name) {
  const Json value = settings.get(name);
  return is_asked_for(settings, *find_named(setting_table(), name)) && !value.is_null() && value != "auto";
}

bool is_same_run(const Settings& saved, const Settings& settings) {
  return saved.get("search.enabled") == settings.get("search.enabled") &&
         std::ranges::all_of(setting_table(), [&](const Setting& setting) {
           return setting.kind != SettingKind::identity || !is_chosen(settings, setting.name) ||
                  saved.get(setting.name) == settings.get(setting.name);
         });
}

/// The run's config, without a num_train_steps that it has reached, since the run is to go on from there.
std::string saved_config(const RunFiles& run) {
  std::optional<Settings> saved = run.folder.empty() ? std::nullopt : run.settings();
  if (!saved) return "";
  const std::vector<int64_t> steps = run.checkpoint_steps();
  if (!steps.empty() && steps.back() >= saved->get<int64_t>("num_train_steps"))
    saved->set("num_train_steps", -1);
  return saved->to_yaml();
}

}  // namespace

bool inherit_settings(const std::string& folder, Settings& settings, const Ranks& ranks) {
  const RunFiles run{folder};
  const std::string text = ranks.from_leader(ranks.leads() ? saved_config(run) : "");
  if (text.empty()) return false;
  SettingsReader reader;
  reader.read_text(text, run.config().string());
  const Settings saved = reader.finish();
  if (!is_same_run(saved, settings)) return false;

  const bool has_same_place = !settings.is_given("data.source")
                                  ? !settings.is_given("data.download_dir")
                                  : saved.get("data.source") == settings.get("data.source");
  for (const Setting& setting : setting_table()) {
    const std::string_view name = setting.name;
    const bool is_place = has_same_place && std::ranges::count(kDataPlaceSettings, name) > 0;
    if (setting.kind == SettingKind::operational && !is_place) continue;
    if (name == "num_train_steps" && settings.is_given("num_epochs")) continue;
    if (!settings.is_given(name) || settings.get(name) == "auto")
      settings.take(name, saved.get(name), run.config().string());
  }
  return true;
}

void forget_classes_if_changed(Settings& settings, const Dataset& data) {
  if (data.classes.empty() || data.classes.size() <= settings.get<size_t>("model.num_classes")) return;
  for (const char* name : {"data.classes", "model.num_classes"}) settings.take(name, nullptr, "");
}

std::string request_digest(const Settings& settings, const Dataset& data) {
  // A model from Python is identified by its graph, which only the default run folder name hashes.
  if (settings.own_model) return "";
  std::string request = fingerprint(data) + content_digest(data) +
                        pretrained_digest(RunConfig(settings)).value_or("") + chosen_recipe(settings, data);
  for (const Setting& setting : setting_table()) {
    if (setting.kind == SettingKind::identity && is_asked_for(settings, setting))
      request += fmt::format("\n{}={}", setting.name, settings.get(setting.name).dump());
  }
  return sha256(request);
}

std::string folder_of_request(const std::string& digest) {
  std::vector<fs::path> folders = files_in("runs");
  std::ranges::sort(folders);
  for (const fs::path& folder : folders) {
    const Json marker = RunFiles{folder}.read_marker();
    if (marker.is_object() && !digest.empty() && marker.value(kRequestDigest, Json()) == digest)
      return folder;
  }
  return "";
}

Json marker_for(const RunConfig& config, const Dataset& data) {
  Json marker{{"format", kRunFormat}, {kFingerprint, fingerprint(data)}, {kDataDigest, content_digest(data)}};
  if (const std::optional<std::string> digest = pretrained_digest(config)) marker[kWeightsDigest] = *digest;
  return marker;
}

// Runs that differ only in the content of their files get a number after the name.
std::string default_folder(const RunConfig& config, const Dataset& data, const Json& marker) {
  const std::string name = hashed_name(config.settings, data);
  const auto is_same = [&](const std::string& folder) {
    const Json theirs = RunFiles{folder}.read_marker();
    return !markers_differ(theirs, marker, kDataDigest) && !markers_differ(theirs, marker, kWeightsDigest);
  };
  std::vector<fs::path> folders = files_in(fs::path(name).parent_path());
  std::ranges::sort(folders);
  for (const fs::path& folder : folders) {
    if ((folder == name || folder.string().starts_with(name + "-")) && is_same(folder)) return folder;
  }
  std::string unused = name;
  for (int number = 2; path_exists(unused); ++number) unused = fmt::format("{}-{}", name, number);
  return unused;
}

}  // namespace gradus
