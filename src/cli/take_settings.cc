#include "cli/commands.h"
#include "settings/keys.h"
#include "train/console.h"

namespace gradus {

SettingsReader take_settings(Arguments& arguments, SettingsReader reader) {
  for (const std::string& file : arguments.take_values("config")) reader.read_file(expand_home(file));
  const std::optional<std::string> data = arguments.take_word();
  if (data) reader.read_override("data.source", *data);
  for (const auto& [name, value] : arguments.take_options()) {
    const Setting* setting = find_setting(name);
    if (setting != nullptr && !setting->fallback.is_boolean() && value.value_or("").empty()) {
      throw error("command line", "--{} has no value", name).fix("give " + setting->type.allowed);
    }
    if (data && setting != nullptr && setting->name == "data.source" && value != data) {
      throw error("command line", "both \"{}\" and --{} name the data", *data, name)
          .fix("keep one of the two");
    }
    reader.read_override(name, value.value_or("true"));
  }
  arguments.expect_end();
  for (const std::string& warning : reader.warnings()) print_warning(warning);
  return reader;
}

}  // namespace gradus
