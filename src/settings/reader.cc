#include "settings/reader.h"

#include "base/text.h"
#include "formats/text_file.h"
#include "models/own_model.h"
#include "net/hub.h"
#include "settings/architecture_file.h"
#include "settings/flax_config.h"
#include "settings/keys.h"

namespace gradus {
namespace {

constexpr int64_t kLargestFile = 1 << 20;

struct Entry {
  std::string key;
  const Yaml& value;
  int line;
};

/// Follows the sections down to single settings, or to keys that are not known.
void flatten(const std::string& key, const Yaml& value, int line, std::vector<Entry>& entries) {
  const bool has_keys = value.kind == Yaml::Kind::map || value.is_null();
  if (!key.empty() && (!has_keys || !is_section(key))) {
    entries.push_back({key, value, line});
    return;
  }
  for (size_t i = 0; i + 1 < value.items.size(); i += 2) {
    const Yaml& inner = value.items[i];
    flatten(key.empty() && !inner.text.empty() ? inner.text : key + "." + inner.text, value.items[i + 1],
            inner.line, entries);
  }
}

std::string likely_setting(const Entry& entry) {
  for (const char* main_key : {".name", ".source"}) {
    if (find_setting(entry.key + main_key) != nullptr) return entry.key + main_key;
  }
  // A misspelt section is best told by a key inside it.
  const bool has_keys = entry.value.kind == Yaml::Kind::map && !entry.value.items.empty();
  return std::string(nearest_setting(has_keys ? entry.key + "." + entry.value.items[0].text : entry.key));
}

std::string suggestion(const Entry& entry) {
  const std::string likely = likely_setting(entry);
  return (likely.empty() ? "" : fmt::format("did you mean {}? ", likely)) +
         "`gradus settings` lists them all";
}

/// A name on the hub stands for its weights, which say what model they are for.
void give(Settings& settings, const Setting& setting, const Yaml& value, const std::string& origin) {
  const std::string owner = lower_case(value.text.substr(0, value.text.find('/') + 1));
  const auto is_ours = [&](const Model& model) { return model.name.starts_with(owner); };
  const bool is_on_hub = setting.name == "model.name" && HubModel::named(value.text) && owner != kOwnFamily &&
                         std::ranges::none_of(models(), is_ours);
  settings.give(is_on_hub ? *find_setting("model.weights") : setting, value, origin);
}

const Setting& expect_setting(const Entry& entry, const std::string& origin) {
  if (const Setting* setting = find_setting(entry.key)) return *setting;
  throw error(origin, "\"{:.80}\" is not a setting", printable(entry.key)).fix(suggestion(entry));
}

/// Detects an UpStride config by keys that cannot be typos of ours.
bool is_upstrides(const std::vector<Entry>& entries) {
  const auto has = [&](std::string_view key) { return std::ranges::count(entries, key, &Entry::key) > 0; };
  return has("dataloader") || has("framework") || has("model.upstride_type") ||
         has("optimizer.lr_decay_strategy") || (has("checkpoint_dir") && has("log_dir"));
}

}  // namespace

void SettingsReader::read_file(const fs::path& path) {
  const std::string text = read_text_file(path, kLargestFile);
  const bool is_flax = lower_case(path.extension().string()) == ".py";
  read_tree((is_flax ? parse_flax_config : parse_yaml)(text, path.string()), path.string(), is_flax);
}

void SettingsReader::read_text(const std::string& text, const std::string& source) {
  read_tree(parse_yaml(text, source), source, false);
}

void SettingsReader::read_tree(const Yaml& tree, const std::string& source, bool is_flax) {
  if (tree.kind != Yaml::Kind::map || tree.items.empty()) {
    throw error(source, "holds no settings")
        .fix(is_flax ? "write lines such as config.batch_size = 64"
                     : "write lines such as `batch_size: 64`, with a space after the colon");
  }
  if (is_flax) flax_file_ = source;

  std::vector<Entry> entries;
  flatten("", tree, 1, entries);
  if (!is_flax && is_upstrides(entries))
    throw error(source, "is a config of UpStride's, which --config does not read")
        .fix("give it with --yaml_config");
  std::map<std::string_view, int> lines;
  for (const Entry& entry : entries) {
    const std::string origin = fmt::format("{}, line {}", source, entry.line);
    if (is_flax && find_setting(entry.key) == nullptr) {
      warnings_.push_back(
          {fmt::format("{}: \"{}\" is not a setting and is ignored", origin, entry.key), suggestion(entry)});
      continue;
    }
    const Setting& setting = expect_setting(entry, origin);
    if (const auto [first, is_new] = lines.emplace(setting.name, entry.line); !is_new) {
      throw error(origin, "{} is already set on line {}", setting.name, first->second)
          .fix("keep one of the two");
    }
    give(settings_, setting, entry.value, origin);
  }
}

void SettingsReader::read_override(const std::string& given_key, const std::string& value,
                                   const std::string& origin) {
  const std::string key = in_full(given_key, value);
  const Setting* setting = find_setting(key);
  const bool is_quoted =
      value.size() >= 2 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0];
  const bool is_yaml =
      setting == nullptr ? is_section(key) && !value.empty() : !setting->type.is_text || is_quoted;
  const Yaml tree =
      is_yaml ? parse_yaml(value, "--" + key) : Yaml{.text = value, .quoted = setting == nullptr};
  std::vector<Entry> entries;
  flatten(key, tree, 1, entries);
  for (const Entry& entry : entries) give(settings_, expect_setting(entry, origin), entry.value, origin);
}

void SettingsReader::read_translated(const std::function<Translated(Settings& settings)>& translate) {
  Translated translated = translate(settings_);
  warnings_.insert(warnings_.end(), translated.warnings.begin(), translated.warnings.end());
  original_config_ = std::move(translated.original);
}

Settings SettingsReader::finish() {
  if (flax_file_ && !settings_.is_given("optimizer.nesterov") && settings_.get("optimizer.name") == "sgd") {
    settings_.set("optimizer.nesterov", true);
    notes_.push_back(
        fmt::format("{} has no nesterov key, which in Flax's examples means Nesterov momentum", *flax_file_));
  }
  settings_.is_translated = flax_file_ || !original_config_.is_null();
  if (settings_.is_translated && settings_.get("recipe") == "auto")
    settings_.set("recipe", implied_recipe(settings_));
  read_architecture_file(settings_);
  return settings_;
}

Settings SettingsReader::finish_saved() {
  Settings saved = finish();
  if (saved.get("recipe") == "auto") saved.set("recipe", implied_recipe(saved));
  return saved;
}

std::string implied_recipe(const Settings& settings) {
  return settings.get("model.weights").is_null() || settings.get<bool>("search.enabled") ? "scratch"
                                                                                         : "finetune";
}

}  // namespace gradus
