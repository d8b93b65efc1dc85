#include "settings/settings.h"

#include <algorithm>

#include "base/text.h"
#include "settings/keys.h"

namespace gradus {

Settings::Settings() {
  for (const Setting& setting : setting_table()) slots_[setting.name].value = setting.fallback;
}

void Settings::give(const Setting& setting, const Yaml& value, const std::string& origin) {
  Slot& slot = slots_.at(setting.name);
  slot.origin = origin;
  if (value.is_null() && setting.fallback.is_null()) {
    slot.value = nullptr;
    return;
  }
  const std::optional<Json> read = setting.type.read(value, place(setting.name));
  if (!read)
    throw error(place(setting.name), "{} is not allowed", setting.is_secret ? "that value" : in_words(value))
        .fix("give " + setting.type.allowed);
  slot.value = *read;
}

void Settings::take(std::string_view name, Json value, std::string origin) {
  slots_.at(name) = {std::move(value), std::move(origin)};
}

void Settings::set(std::string_view name, Json value) { slots_.at(name).value = std::move(value); }

void Settings::fill_in(std::string_view name, Json value) {
  if (slot(name).value.is_null()) slots_.at(name) = {std::move(value), ""};
}

std::string Settings::place(std::string_view name) const {
  return is_given(name) ? fmt::format("{}: {}", slot(name).origin, name) : std::string(name);
}

Json Settings::to_json(bool (*is_wanted)(const Setting&)) const {
  Json tree;
  for (const Setting& setting : setting_table()) {
    if (is_wanted != nullptr && !is_wanted(setting)) continue;
    std::string pointer = fmt::format("/{}", setting.name);
    std::ranges::replace(pointer, '.', '/');
    tree[Json::json_pointer(pointer)] = setting.is_secret ? Json() : slot(setting.name).value;
  }
  return tree;
}

std::string Settings::to_yaml() const { return to_block_yaml(to_json()); }

std::vector<std::string> differences_between(const Settings& there, const Settings& here, SettingKind kind) {
  std::vector<std::string> differences;
  for (const Setting& setting : setting_table()) {
    if (setting.kind != kind || setting.is_secret || there.get(setting.name) == here.get(setting.name))
      continue;
    differences.push_back(fmt::format("{} ({:.60} there, {:.60} here)", setting.name,
                                      to_flow_yaml(there.get(setting.name)),
                                      to_flow_yaml(here.get(setting.name))));
  }
  return differences;
}

std::string to_block_yaml(const Json& tree, size_t indent) {
  std::string text;
  for (const auto& [key, value] : tree.items()) {
    text += fmt::format("{:{}}{}:", "", indent, key);
    text += value.is_object() && !value.empty() ? "\n" + to_block_yaml(value, indent + 2)
                                                : " " + to_flow_yaml(value) + "\n";
  }
  return text;
}

std::string to_flow_yaml(const Json& value) {
  if (value.is_structured()) {
    std::vector<std::string> items;
    for (const auto& [key, item] : value.items())
      items.push_back((value.is_object() ? key + ": " : "") + to_flow_yaml(item));
    return value.is_object() ? "{" + join(items) + "}" : "[" + join(items) + "]";
  }
  std::string text = value.dump();
  // YAML 1.1 takes 1e-08 for a word, and 1.0e-08 for a number.
  if (value.is_number_float() && text.find('.') == std::string::npos) text.insert(text.find('e'), ".0");
  return text;
}

}  // namespace gradus
