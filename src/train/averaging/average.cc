#include "train/averaging/average.h"

#include <algorithm>

#include "base/environment.h"
#include "base/messages.h"
#include "base/text.h"
#include "train/averaging/weight_mean.h"
#include "train/resolve/resolve.h"
#include "train/storage/run_files.h"
#include "train/storage/saved_model.h"

namespace gradus {
namespace {

std::vector<fs::path> checkpoints_at(const RunFiles& run, std::vector<int64_t> steps) {
  std::ranges::sort(steps);
  std::vector<fs::path> paths;
  for (const int64_t step : steps) paths.push_back(run.checkpoint(step));
  return paths;
}

std::vector<fs::path> last_checkpoints(const RunFiles& run, std::optional<int64_t> count) {
  const std::vector<int64_t> steps = run.checkpoint_steps();
  if (steps.empty())
    throw error(run.folder.string(), "holds no checkpoint").fix("give a run's folder, or files");
  if (count > std::ssize(steps)) {
    throw error(run.folder.string(), "{} checkpoints are asked for, but only {} exist", count.value_or(0),
                steps.size())
        .fix("ask for fewer; checkpoint.keep says how many a run keeps");
  }
  return checkpoints_at(run, {steps.end() - count.value_or(std::ssize(steps)), steps.end()});
}

std::vector<fs::path> best_checkpoints(const RunFiles& run, int64_t count) {
  std::vector<Score> scores;
  std::string metric;
  for (const fs::path& path : last_checkpoints(run, std::nullopt)) {
    const ModelFile file(path);
    if (const Score score = file.progress().latest; score.step == file.step()) scores.push_back(score);
    metric = RunConfig(file.settings()).checkpoint.best_by;
  }
  if (count > std::ssize(scores)) {
    throw error(run.folder.string(),
                "{} checkpoints are asked for, but only {} exist with a validation score", count,
                scores.size())
        .fix("ask for fewer, or use --last");
  }
  std::ranges::stable_sort(scores,
                           [&](const Score& a, const Score& b) { return a.gain_over(b, metric) > 0; });
  std::vector<int64_t> steps;
  for (int64_t i = 0; i < count; ++i) steps.push_back(scores[i].step);
  return checkpoints_at(run, steps);
}

std::vector<fs::path> chosen_inputs(const std::vector<fs::path>& inputs, const AverageOptions& options) {
  const std::optional<int64_t> last = options.last;
  const std::optional<int64_t> best = options.best;
  if (inputs.empty()) throw error("average", "there is no input").fix("give a run's folder, or files");
  if (last && best) throw error("average", "has both --last and --best").fix("keep one of the two");
  if (last.value_or(best.value_or(1)) < 1)
    throw error("average", "is asked for no checkpoint").fix("give a whole number from 1");
  if (inputs.size() == 1 && is_folder(inputs[0]))
    return best ? best_checkpoints({inputs[0]}, *best) : last_checkpoints({inputs[0]}, last);
  if (last || best)
    throw error(inputs.back().string(), "is not the one run folder that --last and --best pick from")
        .fix("give one run folder, or files without these options");
  return inputs;
}

fs::path output_for(const std::vector<fs::path>& inputs, const std::optional<std::string>& given) {
  if (!given) {
    const std::optional<RunFiles> run = RunFiles::of_checkpoint(inputs[0]);
    const auto is_beside = [&](const fs::path& input) {
      return input.parent_path() == inputs[0].parent_path();
    };
    if (run && std::ranges::all_of(inputs, is_beside)) return run->averaged();
    throw error("average", "the inputs are not the checkpoints of one run")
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

fs::path average(const std::vector<fs::path>& inputs, const AverageOptions& options) {
  const std::vector<fs::path> files = chosen_inputs(inputs, options);
  fs::path output = output_for(files, options.output);
  WeightMean mean(files, options.ignored);
  if (options.recompute_with)
    mean.recompute_norm(options.recompute_with(settings_of(mean.newest())), options.max_batches,
                        options.arrays);
  mean.write(output);
  print_line("averaged: " + printable(output.string()));
  return output;
}

}  // namespace gradus
