#include "train/average.h"

#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "train/console.h"
#include "train/saved_model.h"

namespace gradus {
namespace {

std::vector<fs::path> take_inputs(Arguments& arguments) {
  const std::optional<int64_t> last = arguments.take_count("last");
  const std::optional<int64_t> best = arguments.take_count("best");
  std::vector<fs::path> inputs{arguments.expect_word("INPUT")};
  while (const std::optional<std::string> word = arguments.take_word()) inputs.emplace_back(*word);
  if (last && best) throw error("command line", "has both --last and --best").fix("keep one of the two");
  if (inputs.size() == 1 && is_folder(inputs[0]))
    return best ? best_checkpoints({inputs[0]}, *best) : last_checkpoints({inputs[0]}, last);
  if (last || best)
    throw error(inputs.back().string(), "is not the one run folder that --last and --best pick from")
        .fix("give one run folder, or files without these options");
  return inputs;
}

fs::path take_output(Arguments& arguments, const std::vector<fs::path>& inputs) {
  const std::optional<std::string> given = arguments.take_value("output");
  if (!given) {
    const std::optional<RunFiles> run = RunFiles::of_checkpoint(inputs[0]);
    const auto is_beside = [&](const fs::path& input) {
      return input.parent_path() == inputs[0].parent_path();
    };
    if (run && std::ranges::all_of(inputs, is_beside)) return run->averaged();
    throw error("command line", "the inputs are not the checkpoints of one run")
        .fix("say where to write with --output");
  }
  fs::path output = expand_home(*given);
  const auto is_output = [&](const fs::path& input) {
    std::error_code missing;
    return fs::equivalent(input, output, missing);
  };
  if (!output.has_filename() || is_folder(output))
    throw error("--output", "\"{}\" is not a file's name", *given).fix("give one such as mean.safetensors");
  if (RunFiles::of_checkpoint(output) || std::ranges::any_of(inputs, is_output))
    throw error(*given, "is the place of an input or of a checkpoint").fix("choose another --output");
  return output;
}

}  // namespace

void average_command(Arguments& arguments) {
  const std::vector<fs::path> inputs = take_inputs(arguments);
  const fs::path output = take_output(arguments, inputs);
  const std::vector<std::string> ignored = arguments.take_values("ignore");
  const bool recomputes = arguments.take_switch("recompute-norm");
  if (!recomputes) arguments.expect_end();
  const int64_t batches = arguments.take_count("batches").value_or(INT64_MAX);

  Average average(inputs, ignored);
  if (recomputes)
    average.recompute_norm(take_settings(arguments, settings_of(average.newest())).finish(), batches);
  average.write(output);
  print_line("averaged: " + printable(output.string()));
}

}  // namespace gradus
