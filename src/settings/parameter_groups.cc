#include "settings/parameter_groups.h"

#include <algorithm>

#include "base/table.h"
#include "base/text.h"
#include "optim/catalog.h"
#include "settings/keys.h"
#include "settings/sections/sections.h"

namespace gradus {
namespace {

/// Those of a section that a group may set. The others are for all parameters at once.
std::vector<std::string> group_keys(const std::string& section) {
  std::vector<std::string> keys;
  for (const Setting& setting : setting_table()) {
    if (!setting.name.starts_with(section)) continue;
    const std::string key(setting.name.substr(section.size()));
    if (!key.starts_with("clip_") && key != "groups" && key != "lookahead_period" &&
        key != "classifier_factor")
      keys.push_back(key);
  }
  return keys;
}

Json checked_value(const SettingType& type, const Yaml& value, const std::string& place) {
  if (const std::optional<Json> read = type.read(value, place)) return *read;
  throw error(place, "{} is not allowed", in_words(value)).fix("give " + type.allowed);
}

Json read_section(const Yaml& map, const std::string& section, const std::string& place) {
  if (map.kind != Yaml::Kind::map)
    throw error(place, "{} is not allowed", in_words(map)).fix("give a mapping of keys to values");
  std::vector<std::string> keys = group_keys(section);
  if (section == "optimizer.") keys.insert(keys.begin(), {"parameters", "schedule"});
  Json fields = Json::object();
  for (size_t i = 0; i + 1 < map.items.size(); i += 2) {
    const std::string& key = map.items[i].text;
    const Yaml& value = map.items[i + 1];
    const std::string inner = fmt::format("{}, {:.80}", place, printable(key));
    if (std::ranges::count(keys, key) == 0)
      throw error(inner, "is no key of a group").fix(did_you_mean(key, keys) + "There are " + join(keys));
    if (fields.contains(key)) throw error(inner, "is given twice").fix("keep one of the two");
    fields[key] = key == "schedule" ? read_section(value, "schedule.", inner)
                                    : checked_value(key == "parameters" ? setting_type::names()
                                                                        : find_setting(section + key)->type,
                                                    value, inner);
  }
  return fields;
}

Json read_group(const Yaml& map, const std::string& place) {
  Json group = read_section(map, "optimizer.", place);
  if (!group.contains("parameters"))
    throw error(place, "has no parameters").fix("list patterns of their names, as in parameters: ['*.bias']");
  if (const std::string name = group.value("schedule", Json::object()).value("name", "");
      name == "plateau" || name == "lr_finder") {
    throw error(place, "cannot have a {} schedule of its own", name)
        .fix("set schedule.name to that, and leave the group's schedule out");
  }
  return group;
}

}  // namespace

SettingType parameter_groups_type() {
  return {fmt::format("a list of up to {} mappings", kMaxParameterGroups),
          {{"type", "array"},
           {"items", {{"type", "object"}, {"required", {"parameters"}}}},
           {"maxItems", kMaxParameterGroups}},
          [](const Yaml& given, const std::string& place) -> std::optional<Json> {
            if (given.kind != Yaml::Kind::list || std::ssize(given.items) > kMaxParameterGroups)
              return std::nullopt;
            Json groups = Json::array();
            for (const Yaml& item : given.items)
              groups.push_back(read_group(item, fmt::format("{}, group {}", place, groups.size() + 1)));
            return std::optional<Json>(std::in_place, groups);
          }};
}

std::vector<ParameterGroup> parameter_groups_of(const OptimizerConfig& optimizer) {
  std::vector<ParameterGroup> groups;
  for (const Json& given : optimizer.given_groups) {
    SettingValues own;
    const std::vector<Setting> rows = optimizer_settings(own);
    for (const Setting& row : rows) row.member.assign(row.fallback);
    own.optimizer = optimizer;
    own.optimizer.given_groups = nullptr;
    if (const std::string name = given.value("name", optimizer.name); name != optimizer.name) {
      own.optimizer.epsilon = find_named(optim::optimizers(), name)->epsilon;
      own.optimizer.nesterov |= name == "muon";
      own.optimizer.rho.reset();
      own.optimizer.epsilon_placement.reset();
    }
    const auto assign = [&](const std::string& section, const Json& fields) {
      for (const auto& [key, value] : fields.items()) {
        if (const Setting* row = find_named(rows, section + key)) row->member.assign(value);
      }
    };
    assign("optimizer.", given);
    assign("schedule.", given.value("schedule", Json::object()));
    groups.push_back({given["parameters"], own.optimizer,
                      given.contains("schedule") ? std::optional(own.schedule) : std::nullopt});
  }
  return groups;
}

}  // namespace gradus
