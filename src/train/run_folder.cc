#include "train/run_folder.h"

#include <algorithm>

#include "base/text.h"
#include "formats/safetensors.h"
#include "settings/reader.h"

namespace gradus {
namespace {

constexpr std::string_view kChooseAnother = "choose another run_dir, or remove this one";

/// Settings at their defaults stay out of the hash, so that a later release's new ones do not change it.
std::string default_folder(const Settings& settings, const Dataset& data) {
  std::string identity = fingerprint(data);
  for (const Setting& setting : setting_table()) {
    if (setting.kind != SettingKind::identity || settings.get(setting.name) == setting.fallback) continue;
    identity += fmt::format("\n{}={}", setting.name, settings.get(setting.name).dump());
  }
  std::string name = fmt::format("{}-{:.40}", settings.get<std::string>("model.name"), printable(data.name));
  std::ranges::replace_if(
      name, [](char letter) { return letter == '/' || letter == '\\' || letter == ' '; }, '_');
  return fmt::format("runs/{}-{:.8}", name, sha256(identity));
}

void check_same_run(const fs::path& folder, const Settings& settings, const Dataset& data) {
  const fs::path marker = folder / "run.json";
  const Json facts = Json::parse(read_file(marker, 4096), nullptr, false);
  if (!facts.is_object() || !facts.contains("format"))
    throw error(marker.string(), "was not written by gradus").fix(kChooseAnother);
  if (facts["format"] != kRunFormat) {
    throw error(marker.string(), "has format {}, and this gradus reads format {}", facts["format"].dump(),
                kRunFormat)
        .fix("use a newer gradus");
  }

  std::vector<std::string> differences;
  if (facts.value("data_fingerprint", Json()) != fingerprint(data)) differences.emplace_back("the data");
  SettingsReader reader;
  if (path_exists(folder / "config.yaml")) {  // Else the run was stopped before it began.
    reader.read_file(folder / "config.yaml");
    const Settings saved = reader.finish();
    for (const Setting& setting : setting_table()) {
      if (setting.kind != SettingKind::identity || saved.get(setting.name) == settings.get(setting.name))
        continue;
      differences.push_back(fmt::format("{} ({:.60} there, {:.60} here)", setting.name,
                                        to_flow_yaml(saved.get(setting.name)),
                                        to_flow_yaml(settings.get(setting.name))));
    }
  }
  if (!differences.empty())
    throw error(folder.string(), "holds a run that differs in {}", join(differences)).fix(kChooseAnother);
}

void check_no_longer_run(const fs::path& exported, int64_t steps) {
  if (!path_exists(exported)) return;
  Metadata metadata = SafetensorsFile(exported).metadata();
  if (parse_integer(metadata["step"]).value_or(0) > steps) {
    throw error(exported.string(),
                "holds the weights of step {}, and this run would replace them with those of step {}",
                metadata["step"], steps)
        .fix(kChooseAnother);
  }
}

fs::path made_folder(Settings& settings, const Dataset& data) {
  settings.fill_in("run_dir", default_folder(settings, data));
  make_writable_folder(settings.get<std::string>("run_dir"));
  return settings.get<std::string>("run_dir");
}

}  // namespace

RunFolder::RunFolder(Settings& settings, const Dataset& data, int64_t steps)
    : path_(made_folder(settings, data)), lock_(path_), held_this_run_(path_exists(path_ / "run.json")) {
  if (held_this_run_) {
    check_same_run(path_, settings, data);
    check_no_longer_run(export_file(), steps);
  }
  for (const fs::path& file : {path_ / "config.yaml", path_ / "classes.txt", metrics_file(), export_file()}) {
    if (!held_this_run_ && path_exists(file)) {
      throw error(path_.string(), "is no run folder, and a run would write over its {}",
                  file.filename().string())
          .fix("choose another run_dir");
    }
  }

  make_writable_folder(export_file().parent_path());
  write_file(path_ / "run.json",
             Json{{"format", kRunFormat}, {"data_fingerprint", fingerprint(data)}}.dump() + "\n");
  write_file(path_ / "config.yaml", settings.to_yaml());
  write_file(path_ / "classes.txt", join(data.classes, "\n") + "\n");
}

}  // namespace gradus
