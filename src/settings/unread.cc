#include "settings/unread.h"

#include <algorithm>
#include <array>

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

std::vector<std::string_view> gradient_settings_given(const Settings& settings) {
  constexpr auto kPrefixes = std::to_array<std::string_view>({"num_epochs",
                                                              "num_train_steps",
                                                              "gradient_accumulation_steps",
                                                              "steps_per_eval",
                                                              "log_every_steps",
                                                              "model.drop",
                                                              "model.freeze",
                                                              "model.norm_group",
                                                              "model.norm_by_device",
                                                              "data.train_transforms",
                                                              "data.shuffle",
                                                              "data.balanced_sampling",
                                                              "data.drop_last",
                                                              "data.mixup_alpha",
                                                              "data.cutmix_alpha",
                                                              "optimizer.",
                                                              "schedule.",
                                                              "resizing.",
                                                              "loss.l2_",
                                                              "ema.",
                                                              "early_stopping.",
                                                              "checkpoint.",
                                                              "tensorboard.",
                                                              "server.url",
                                                              "wandb.enabled"});
  std::vector<std::string_view> names;
  for (const Setting& setting : setting_table()) {
    const Json value = settings.get(setting.name);
    const bool is_log_off =
        value == false && (setting.name.starts_with("tensorboard.") || setting.name.starts_with("wandb."));
    if (settings.is_given(setting.name) && !value.is_null() && !is_log_off &&
        std::ranges::any_of(kPrefixes,
                            [&](std::string_view prefix) { return setting.name.starts_with(prefix); }))
      names.push_back(setting.name);
  }
  return names;
}

std::vector<std::string> unread_settings(const Settings& settings) {
  std::vector<std::string> notes;
  if (settings.get("recipe") == "probe") {
    for (const std::string_view name : gradient_settings_given(settings)) {
      // A saved config gives every setting, and these three have been filled in.
      const bool is_filled_in =
          name == "data.train_transforms" || name == "model.norm_group" || settings.get(name) == 0;
      if (!is_filled_in && settings.get(name) != find_named(setting_table(), name)->fallback)
        notes.push_back(fmt::format("{} has no effect on a probe; see recipe", name));
    }
    return notes;
  }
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
