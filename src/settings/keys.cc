#include "settings/keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/table.h"
#include "base/text.h"

namespace gradus {
namespace {

struct Alias {
  std::string_view name, setting;
};

constexpr auto kFlaxAliases = std::to_array<Alias>({
    {"dataset", "data.source"},
    {"dataset_dir", "data.download_dir"},
    {"learning_rate", "optimizer.learning_rate"},
    {"momentum", "optimizer.momentum"},
    {"nesterov", "optimizer.nesterov"},
    {"workdir", "run_dir"},
});

/// What other trainers call a setting.
constexpr auto kShortNames = std::to_array<Alias>({
    {"lr", "optimizer.learning_rate"},
    {"epochs", "num_epochs"},
    {"steps", "num_train_steps"},
    {"batch", "batch_size"},
    {"imgsz", "model.input_size"},
    {"weights", "model.weights"},
    {"model", "model.name"},
    {"data", "data.source"},
});

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

}  // namespace

const Setting* find_setting(std::string_view key) {
  const Alias* alias = find_named(kFlaxAliases, key);
  return find_named(setting_table(), alias == nullptr ? key : alias->setting);
}

std::string in_full(std::string_view key, std::string_view value) {
  const Alias* alias = find_named(kShortNames, key);
  return std::string(alias == nullptr || (is_section(key) && trim(value).starts_with('{')) ? key
                                                                                           : alias->setting);
}

bool is_section(std::string_view key) {
  return std::ranges::any_of(setting_table(), [prefix = std::string(key) + "."](const Setting& setting) {
    return setting.name.starts_with(prefix);
  });
}

std::string_view nearest_setting(std::string_view key) {
  const std::string word = lower_case(key.substr(0, 100));
  if (const Alias* synonym = find_named(kShortNames, last_part(word))) return synonym->setting;
  // The last part counts most, so that a sound key in the wrong section finds its own.
  const auto distance = [&](const Setting& setting) {
    const int whole = edit_distance(word, setting.name);
    return std::pair(std::min(whole, edit_distance(last_part(word), last_part(setting.name))), whole);
  };
  const std::string_view nearest = std::ranges::min_element(setting_table(), {}, distance)->name;
  return is_close(word, nearest) || is_close(last_part(word), last_part(nearest)) ? nearest : "";
}

std::string in_words(const Yaml& value) {
  if (value.kind == Yaml::Kind::list) return "a list";
  if (value.kind == Yaml::Kind::map) return "a mapping";
  return value.text.empty() ? "an empty value" : fmt::format("\"{:.80}\"", printable(value.text));
}

}  // namespace gradus
