#include "settings/unread.h"

#include <algorithm>

#include "base/table.h"
#include "optim/catalog.h"

namespace gradus {
namespace {

/// The settings of a section that are not at their defaults, and that only its other entries read.
template <class Table>
std::vector<std::string_view> unread(const Settings& settings, const std::string& section,
                                     const Table& table) {
  const auto& chosen = *find_named(table, settings.get<std::string>(section + "name"));
  std::vector<std::string_view> names;
  for (const Setting& setting : setting_table()) {
    if (!setting.name.starts_with(section) || settings.get(setting.name) == setting.fallback) continue;
    const auto settings_used =
        [word = fmt::format(" {} ", setting.name.substr(section.size()))](const auto& entry) {
          return fmt::format(" {} ", entry.settings_used).find(word) != std::string::npos;
        };
    if (!settings_used(chosen) && std::ranges::any_of(table, settings_used)) names.push_back(setting.name);
  }
  return names;
}

std::vector<std::string> unread_search_settings(const Settings& settings) {
  const auto is_set = [&](std::string_view name) {
    return settings.get(name) != find_named(setting_table(), name)->fallback;
  };
  if (!settings.get<bool>("search.enabled")) {
    if (!is_set("search.target") || is_set("model.architecture")) return {};
    return {"search.target has no effect on training; `gradus search` reads it"};
  }
  std::vector<std::string> notes;
  for (const char* name : {"early_stopping.patience", "ema.decay", "tensorboard.histograms", "export.dir",
                           "export.tensorrt_precision", "server.url", "wandb.enabled"}) {
    if (is_set(name)) notes.push_back(fmt::format("{} has no effect on a search", name));
  }
  if (is_set("search.latency_table") && settings.get("search.cost") != "latency")
    notes.emplace_back("search.latency_table has no effect unless search.cost is latency");
  return notes;
}

}  // namespace

std::vector<std::string> unread_settings(const Settings& settings) {
  std::vector<std::string> notes;
  for (const std::string_view name : unread(settings, "optimizer.", optim::optimizers()))
    notes.push_back(fmt::format("{} has no effect on {}", name, settings.get<std::string>("optimizer.name")));
  const auto schedule = settings.get<std::string>("schedule.name");
  for (const std::string_view name : unread(settings, "schedule.", optim::schedules())) {
    notes.push_back(fmt::format("{} has no effect on {} {} schedule", name,
                                schedule[0] == 'e' || schedule[0] == 'i' ? "an" : "a", schedule));
  }
  for (std::string& note : unread_search_settings(settings)) notes.push_back(std::move(note));
  return notes;
}

}  // namespace gradus
