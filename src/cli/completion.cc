#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "settings/keys.h"

namespace gradus {
namespace {

using Words = std::vector<std::string>;

struct Shell {
  std::string_view name, script;
};

// Each asks `gradus completion -- WORDS`, so a script that was saved serves later versions too.
constexpr auto kShells = std::to_array<Shell>({
    {"bash", R"sh(_gradus() {
  local words
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  if [[ ${COMP_LINE:COMP_POINT-1:1} == " " ]]; then words+=(""); fi
  mapfile -t COMPREPLY < <("$1" completion -- "${words[@]:1}" 2>/dev/null)
  if [[ $COMP_WORDBREAKS == *=* ]]; then COMPREPLY=("${COMPREPLY[@]#*=}"); fi
}
complete -o default -F _gradus gradus
)sh"},
    {"zsh", R"sh(_gradus() {
  local -a found=(${(f)"$(${words[1]} completion -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else compset -P '--*='; _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _gradus gradus
)sh"},
    {"fish", R"sh(function __gradus_complete
  set -l words (commandline -opc)
  set -l last (commandline -ct)
  $words[1] completion -- $words[2..] "$last" 2>/dev/null
end
complete -c gradus -a '(__gradus_complete)'
)sh"},
});

Words parts_of(std::string_view text, char separator) {
  Words parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

Words options_of(const Command& command) {
  std::set<std::string> names{"help"};
  for (const CommandOption& option : command.options) names.emplace(option.name);
  if (command.takes != Command::Takes::no_settings) {
    names.insert({"config", "yaml_config"});
    for (const Setting& setting : setting_table()) names.emplace(setting.name);
  }
  Words options;
  for (const std::string& name : names) options.push_back("--" + name);
  return options;
}

Words choices_in(const Json& schema) {
  if (schema.contains("anyOf")) return choices_in(schema["anyOf"][0]);
  return schema.value("type", Json()) == "boolean" ? Words{"true", "false"} : schema.value("enum", Words());
}

Words values_of(const Command& command, const std::string& option) {
  const std::string name = option.substr(2);
  const CommandOption* own = find_named(command.options, name);
  if (own != nullptr && own->value.find('|') != std::string_view::npos) return parts_of(own->value, '|');
  const Setting* setting = find_setting(in_full(name, ""));
  return setting == nullptr ? Words() : choices_in(setting->type.schema);
}

Words candidates_for(const Words& words) {
  const std::string& last = words.back();
  if (words.size() == 1) return last.starts_with('-') ? Words{"--help", "--version"} : names_of(commands());
  const Command* command = find_named(commands(), words[0]);
  if (command == nullptr) return {};
  if (const size_t equals = last.find('='); last.starts_with("--") && equals != std::string::npos) {
    Words values = values_of(*command, last.substr(0, equals));
    for (std::string& value : values) value.insert(0, last, 0, equals + 1);
    return values;
  }
  if (last.starts_with('-')) return options_of(*command);
  if (const std::string& before = words.end()[-2]; before.starts_with("--"))
    return values_of(*command, before);
  if (command->run == completion_command) return names_of(kShells);
  if (command->run == models_command) return values_of(*command, "--model.name");
  return {};
}

}  // namespace

void completion_command(Arguments& arguments) {
  const std::string name = arguments.expect_word("shell");
  arguments.expect_end();
  const Shell* shell = find_named(kShells, name);
  if (shell == nullptr)
    throw error("command line", "\"{}\" is no shell that gradus knows", name)
        .fix("give one of " + join(names_of(kShells)));
  fmt::print("{}", shell->script);
}

void print_completions(const std::vector<std::string>& words) {
  if (words.empty()) return;
  for (const std::string& candidate : candidates_for(words)) {
    if (candidate.starts_with(words.back())) fmt::println("{}", candidate);
  }
}

}  // namespace gradus
