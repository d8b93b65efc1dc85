#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands.h"

// Each page fits a terminal of 24 lines and 80 columns.
namespace gradus {

void print_overview() {
  fmt::println("gradus trains image classifiers, and puts them to work.\n");
  for (const Command& command : commands()) fmt::println("  gradus {:<10} {}", command.name, command.summary);
  fmt::println("\n`gradus COMMAND --help` gives its options, and `gradus --version` the build.");
}

void print_help(const Command& command) {
  const std::string usage = fmt::format("gradus {} {}", command.name, command.words);
  fmt::println("usage: {}{}\n\n{}", trim(usage), command.options.empty() ? "" : " [options]",
               command.summary);
  if (!command.remark.empty()) fmt::println("{}", command.remark);
  if (!command.options.empty()) fmt::println("");
  for (const auto& [name, value, help] : command.options)
    fmt::println("  {:<22} {}", fmt::format("--{} {}", name, value), help);
  if (command.takes == Command::Takes::run_settings)
    fmt::println("\nEvery setting is an option too, as in --seed=1. `gradus settings` lists them.");
  if (command.takes == Command::Takes::device_settings)
    fmt::println(
        "\nSettings such as --threads, --device and --memory_limit are options too.\n`gradus settings` lists "
        "them.");
}

}  // namespace gradus
