#include "settings/reference.h"

#include <algorithm>
#include <array>

#include "settings/settings.h"

namespace gradus {
namespace {

std::string_view kind_of(const Setting& setting) {
  constexpr std::array kNames{"identity", "length", "operational"};
  return kNames[static_cast<size_t>(setting.kind)];
}

std::string default_of(const Setting& setting) {
  return setting.fallback.is_string() ? setting.fallback.get<std::string>() : to_flow_yaml(setting.fallback);
}

Json section_schema() {
  return {{"type", "object"}, {"additionalProperties", false}, {"properties", Json::object()}};
}

}  // namespace

std::string settings_as_text() {
  std::string text;
  for (const Setting& setting : setting_table()) {
    text += fmt::format("  --{}={}  ({}; {})\n      {}\n", setting.name, default_of(setting),
                        setting.type.allowed, kind_of(setting), setting.help);
  }
  return text;
}

std::string settings_as_markdown() {
  std::string text = "| key | default | values | kind | meaning |\n| --- | --- | --- | --- | --- |\n";
  for (const Setting& setting : setting_table()) {
    std::string help;
    for (const char letter : setting.help) help += letter == '<' ? "&lt;" : std::string(1, letter);
    text += fmt::format("| `{}` | `{}` | {} | {} | {} |\n", setting.name, default_of(setting),
                        setting.type.allowed, kind_of(setting), help);
  }
  return text;
}

Json settings_schema() {
  Json schema{{"$schema", "https://json-schema.org/draft/2020-12/schema"}, {"title", "gradus settings"}};
  schema.update(section_schema());
  for (const Setting& setting : setting_table()) {
    Json property = setting.fallback.is_null() ? Json{{"anyOf", {setting.type.schema, {{"type", "null"}}}}}
                                               : setting.type.schema;
    property["default"] = setting.fallback;
    property["description"] = setting.help;
    Json* parent = &schema;
    std::string_view name = setting.name;
    for (size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.')) {
      parent = &*(*parent)["properties"].emplace(name.substr(0, dot), section_schema()).first;
      name.remove_prefix(dot + 1);
    }
    (*parent)["properties"][name] = property;
  }
  return schema;
}

}  // namespace gradus
