#include "train/ranks/agreement.h"

#include "base/text.h"
#include "data/digests.h"
#include "settings/reader.h"

namespace gradus {

void check_agreement(const RunConfig& config, const Dataset& data, const Ranks& ranks) {
  if (ranks.is_alone()) return;
  const std::string own_data = fingerprint(data) + content_digest(data);
  std::vector<std::string> differences;
  if (ranks.from_leader(own_data) != own_data) differences.emplace_back("the data");

  SettingsReader reader;
  reader.read_text(ranks.from_leader(config.settings.to_json().dump()), "the settings of rank 0");
  const Settings theirs = reader.finish();
  for (const SettingKind kind : {SettingKind::identity, SettingKind::length}) {
    for (std::string& setting : differences_between(theirs, config.settings, kind))
      differences.push_back(std::move(setting));
  }
  for (std::string& setting : differences_between(theirs, config.settings, SettingKind::operational)) {
    if (setting.starts_with("steps_per_eval ") || setting.starts_with("device "))
      differences.push_back(std::move(setting));
  }
  if (differences.empty()) return;
  throw error("rank 0", "has a run that differs in {}", join(differences))
      .fix(
          "give every rank the same settings, and a copy of the same data; for separate runs, set "
          "mpi.enabled to false");
}

}  // namespace gradus
