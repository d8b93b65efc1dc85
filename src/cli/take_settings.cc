#include "base/environment.h"
#include "base/messages.h"
#include "cli/commands.h"
#include "settings/keys.h"
#include "settings/upstride/translation.h"

namespace gradus {

namespace {

Error named_twice(const std::string& data, const std::string& option) {
  return error("command line", "both \"{}\" and --{} name the data", data, option).fix("keep one of the two");
}

void take_upstride_config(Arguments& arguments, SettingsReader& reader) {
  upstride::Config config;
  for (const std::string& file : arguments.take_values("yaml_config")) config.read_file(expand_home(file));
  const std::optional<std::string> data = arguments.take_word();
  if (data) config.read_option("data.source", {*data});
  for (const Arguments::Option& option : arguments.take_options()) {
    if (data && option.name == "data.source" && option.value != data) throw named_twice(*data, option.name);
    config.read_option(option.name, option.values());
  }
  arguments.expect_end();
  upstride::read_config(reader, std::move(config));
}

void take_own(Arguments& arguments, SettingsReader& reader) {
  for (const std::string& file : arguments.take_values("config")) reader.read_file(expand_home(file));
  const std::optional<std::string> data = arguments.take_word();
  if (data) reader.read_override("data.source", *data);
  for (const auto& [name, value, more] : arguments.take_options()) {
    const Setting* setting = find_setting(in_full(name, value.value_or("")));
    if (setting != nullptr && !setting->fallback.is_boolean() && value.value_or("").empty()) {
      throw error("command line", "--{} has no value", name).fix("give " + setting->type.allowed);
    }
    if (data && setting != nullptr && setting->name == "data.source" && value != data)
      throw named_twice(*data, name);
    reader.read_override(name, value.value_or("true"));
  }
  arguments.expect_end();
}

}  // namespace

Arguments parse_arguments(std::span<const std::string> words) {
  const bool is_upstride_dialect = std::ranges::any_of(
      words, [](const std::string& word) { return word.substr(0, word.find('=')) == "--yaml_config"; });
  return {words, switches(), is_upstride_dialect};
}

SettingsReader take_settings(Arguments& arguments, SettingsReader reader) {
  (arguments.takes_lists() ? take_upstride_config : take_own)(arguments, reader);
  if (Launch::from_environment().rank > 0 && launch_of(SettingsReader(reader).finish()).rank > 0)
    return reader;
  for (const Warning& warning : reader.warnings()) print_warning(warning);
  return reader;
}

}  // namespace gradus
