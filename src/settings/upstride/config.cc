#include "settings/upstride/config.h"

#include <algorithm>
#include <ranges>

#include "base/table.h"
#include "base/text.h"
#include "formats/text_file.h"
#include "settings/keys.h"
#include "settings/settings.h"

namespace gradus::upstride {
namespace {

constexpr int64_t kLargestFile = 1 << 20;
constexpr int kNoLine = 0;

bool is_credential(std::string_view name) { return name.starts_with("server.") && name != "server.id"; }

Error unknown(const std::string& name, const Yaml& value, const std::string& origin) {
  if (name == "frameworks") {
    return error(origin, "frameworks belongs to UpStride's tuner, which gradus does not have")
        .fix("train with one framework and one factor at a time");
  }
  if (name == "config" && origin == "command line")
    return error(origin, "--config does not go with --yaml_config")
        .fix("put those settings in a file of --yaml_config");
  std::vector<std::string> names = names_of(setting_table());
  for (const Key& key : keys()) names.insert(names.end(), {key.name, key.flat.empty() ? key.name : key.flat});
  // A misspelt section is best told by a key inside it.
  const bool has_keys = value.kind == Yaml::Kind::map && !value.items.empty();
  const std::string word = has_keys ? name + "." + value.items[0].text : name;
  return error(origin, "\"{:.80}\" is a key of neither UpStride nor gradus", printable(name))
      .fix(did_you_mean(word, names) + "docs/upstride.md says what is read");
}

Json checked(const Key& key, const std::string& spelling, const Config::Given& given) {
  const std::string place = fmt::format("{}: {}", given.origin, spelling);
  if (std::optional<Json> value = key.type.read(given.value, place)) return *value;
  throw error(place, "{} is not allowed", is_credential(key.name) ? "its value" : in_words(given.value))
      .fix("give " + key.type.allowed);
}

/// The words after an option, as a file would have them.
Yaml value_of_words(const std::string& name, const SettingType& type, const std::vector<std::string>& words) {
  const Json kind = type.schema.value("type", Json());
  const bool is_written_out = words.size() == 1 && (words[0].starts_with('[') || words[0].starts_with('{'));
  if (is_written_out && kind != "string") return parse_yaml(words[0], "--" + name);
  if (words.size() == 1) return {.text = words[0], .quoted = true};
  if (words.empty() && kind == "boolean") return {.text = "true"};
  if (words.empty() && kind != "array")
    throw error("command line", "--{} has no value", name).fix("give " + type.allowed);
  if (kind == "string" || kind == "boolean" || kind == "integer" || kind == "number") {
    throw error("command line", "--{} takes one value, and has {}", name, words.size())
        .fix("put quotes around a value with spaces, and DATA before the options");
  }
  Yaml list{.kind = Yaml::Kind::list};
  for (const std::string& word : words) list.items.push_back({.text = word, .quoted = true});
  return list;
}

}  // namespace

void Config::read_file(const fs::path& path) {
  const Yaml tree = parse_yaml(read_text_file(path, kLargestFile), path.string());
  if (tree.kind != Yaml::Kind::map || tree.items.empty()) {
    throw error(path.string(), "holds no settings")
        .fix("write lines such as `num_epochs: 60`, with a space after the colon");
  }
  for (size_t i = 0; i < tree.items.size(); i += 2)
    read(tree.items[i].text, tree.items[i + 1], path.string(), tree.items[i].line);
}

void Config::read_option(const std::string& name, const std::vector<std::string>& words) {
  const Key* key = find_key(name);
  const Setting* setting = find_named(setting_table(), name);
  if (key == nullptr && setting == nullptr) throw unknown(name, {}, "command line");
  Yaml value = value_of_words(name, key != nullptr ? key->type : setting->type, words);
  value.quoted &= key != nullptr;  // gradus's own settings may be set to null.
  read(name, value, "command line", kNoLine);
}

void Config::read(const std::string& name, const Yaml& value, const std::string& source, int line) {
  const std::string origin = line == kNoLine ? source : fmt::format("{}, line {}", source, line);
  const bool has_keys = is_section(name) || gradus::is_section(name);
  if (has_keys && value.kind == Yaml::Kind::map) {
    // PyYAML's `<<: *anchor` brings in other mappings. The keys beside it win, and then the earliest mapping.
    for (size_t i = 0; i < value.items.size(); i += 2) {
      if (value.items[i].text != "<<") continue;
      const Yaml& merged = value.items[i + 1];
      const std::vector<Yaml> mappings = merged.kind == Yaml::Kind::list ? merged.items : std::vector{merged};
      for (const Yaml& mapping : std::views::reverse(mappings))
        read(name, mapping, source, value.items[i].line);
    }
    for (size_t i = 0; i < value.items.size(); i += 2) {
      if (value.items[i].text != "<<")
        read(name + "." + value.items[i].text, value.items[i + 1], source, value.items[i].line);
    }
  } else if (find_key(name) != nullptr) {
    if (!value.is_null()) given_[name] = {value, origin};
  } else if (find_named(setting_table(), name) != nullptr) {
    native_[name] = {value, origin};
  } else if (!has_keys || !value.is_null()) {
    throw unknown(name, value, origin);
  }
}

std::optional<std::string> Config::spelling_of(std::string_view name) const {
  const Key& key = *find_key(name);
  for (const std::string& spelling : {key.name, key.flat}) {
    if (given_.contains(spelling)) return spelling;
  }
  return std::nullopt;
}

Json Config::value_of(std::string_view name) const {
  const Key& key = *find_key(name);
  const std::optional<std::string> spelling = spelling_of(name);
  if (!spelling) return key.fallback;
  Json value = checked(key, *spelling, given_.at(*spelling));
  if (const auto flat = given_.find(key.flat);
      flat != given_.end() && checked(key, key.flat, flat->second) != value) {
    throw error(place(name), "differs from {} ({}), which is the same key", key.flat, flat->second.origin)
        .fix("use one of the two names throughout");
  }
  return value;
}

Json Config::expect(std::string_view name) {
  Json value = get(name);
  if (!value.is_null()) return value;
  throw error("--yaml_config", "{} is not set", place(name))
      .fix(fmt::format("give {}, in a file or as --{}", find_key(name)->type.allowed, place(name)));
}

std::string Config::place(std::string_view name) const {
  if (const std::optional<std::string> spelling = spelling_of(name))
    return fmt::format("{}: {}", given_.at(*spelling).origin, *spelling);
  return usual_name(*find_key(name));
}

const std::string& Config::usual_name(const Key& key) const {
  return is_flat() && !key.flat.empty() && key.name != "export.dir" && !is_search_key(key.name) ? key.flat
                                                                                                : key.name;
}

std::vector<std::string> Config::unused() const {
  std::vector<std::string> names;
  for (const Key& key : keys()) {
    const std::optional<std::string> spelling = spelling_of(key.name);
    if (spelling && !used_.contains(key.name) && !value_of(key.name).is_null()) names.push_back(*spelling);
  }
  return names;
}

Json Config::to_json() const {
  Json tree;
  const auto put = [&](std::string name, const Json& value) {
    std::ranges::replace(name, '.', '/');
    tree[Json::json_pointer("/" + name)] = value;
  };
  for (const Key& key : keys()) {
    if (is_credential(key.name) || !(is_given(key.name) || used_.contains(key.name))) continue;
    put(usual_name(key), value_of(key.name));
  }
  for (const auto& [name, given] : native_) {
    if (is_credential(name)) continue;
    Settings settings;
    settings.give(*find_named(setting_table(), name), given.value, given.origin);
    put(name, settings.get(name));
  }
  return tree;
}

}  // namespace gradus::upstride
