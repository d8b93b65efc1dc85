#include "train/averaging/average.h"

#include "cli/commands.h"

namespace gradus {

void average_command(Arguments& arguments) {
  AverageOptions options{.last = arguments.take_count("last"),
                         .best = arguments.take_count("best"),
                         .ignored = arguments.take_values("ignore"),
                         .output = arguments.take_value("output")};
  std::vector<fs::path> inputs{arguments.expect_word("INPUT")};
  while (const std::optional<std::string> word = arguments.take_word()) inputs.emplace_back(*word);
  if (arguments.take_switch("recompute-norm")) {
    options.max_batches = arguments.take_count("batches").value_or(INT64_MAX);
    options.recompute_with = [&](SettingsReader reader) {
      return take_settings(arguments, std::move(reader)).finish();
    };
  } else {
    arguments.expect_end();
  }
  average(inputs, options);
}

}  // namespace gradus
