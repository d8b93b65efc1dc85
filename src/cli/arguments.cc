#include "cli/arguments.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "settings/keys.h"

namespace gradus {
namespace {

/// Whether `--name word` gives the option a value. After a setting that is true or false, DATA may follow.
bool takes(const std::string& name, const std::string& word) {
  const Setting* setting = find_setting(name);
  return setting == nullptr || !setting->fallback.is_boolean() ||
         setting->type.read({.text = word}, name).has_value();
}

}  // namespace

std::vector<std::string> Arguments::Option::values() const {
  std::vector<std::string> all = more;
  if (value) all.insert(all.begin(), *value);
  return all;
}

Arguments::Arguments(std::span<const std::string> words, std::span<const std::string_view> switches,
                     bool takes_lists)
    : takes_lists_(takes_lists) {
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i] == "-h" ? "--help" : words[i];
    if (!word.starts_with('-')) {
      words_.push_back(word);
      continue;
    }
    const size_t equals = word.find('=');
    Option option{word.substr(0, equals).erase(0, word.starts_with("--config.") && !takes_lists_ ? 9 : 2)};
    if (!word.starts_with("--") || option.name.empty()) {
      throw error("command line", "\"{}\" is not an option", word).fix("write an option as --name=value");
    }
    const auto has_next = [&] {
      return i + 1 < words.size() && !words[i + 1].starts_with("--") &&
             std::ranges::count(switches, option.name) == 0;
    };
    if (equals != std::string::npos) {
      option.value = word.substr(equals + 1);
    } else if (has_next() && takes(option.name, words[i + 1])) {
      option.value = words[++i];
    }
    while (takes_lists_ && equals == std::string::npos && has_next() && words[i + 1] != "-h")
      option.more.push_back(words[++i]);
    options_.push_back(std::move(option));
  }
}

bool Arguments::take_switch(std::string_view name) {
  return std::erase_if(options_, [&](const Option& option) { return option.name == name && !option.value; }) >
         0;
}

std::vector<std::string> Arguments::take_values(std::string_view name) {
  std::vector<std::string> values;
  for (const Option& option : options_) {
    if (option.name != name) continue;
    if (!option.value)
      throw error("command line", "--{} has no value", name).fix(fmt::format("write --{}=VALUE", name));
    for (std::string& value : option.values()) values.push_back(std::move(value));
  }
  std::erase_if(options_, [&](const Option& option) { return option.name == name; });
  return values;
}

std::optional<std::string> Arguments::take_value(std::string_view name) {
  const std::vector<std::string> values = take_values(name);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::optional<int64_t> Arguments::take_count(std::string_view name) {
  const std::optional<std::string> given = take_value(name);
  if (!given) return std::nullopt;
  const int64_t count = parse_integer(*given).value_or(0);
  if (count < 1)
    throw error(fmt::format("--{}", name), "\"{}\" is not allowed", *given).fix("give a whole number from 1");
  return count;
}

std::vector<Arguments::Option> Arguments::take_options() { return std::exchange(options_, {}); }

std::optional<std::string> Arguments::take_word() {
  if (words_.empty()) return std::nullopt;
  std::string word = words_.front();
  words_.erase(words_.begin());
  return word;
}

std::string Arguments::expect_word(std::string_view what) {
  if (const std::optional<std::string> word = take_word()) return *word;
  throw error("command line", "there is no {}", what).fix("see --help");
}

void Arguments::expect_end() const {
  if (options_.empty() && words_.empty()) return;
  throw error("command line", "\"{}\" is not expected here",
              words_.empty() ? "--" + options_[0].name : words_[0])
      .fix("see --help; a value with spaces needs quotes");
}

}  // namespace gradus
