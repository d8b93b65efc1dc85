#include "train/inference/export.h"

#include <algorithm>

#include "base/environment.h"
#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "train/resolve/resolve.h"
#include "train/storage/run_files.h"

namespace gradus {
namespace {

const std::vector<std::string> kPrecisions{"fp32", "fp16", "int8"};  // In the order of ExportPrecision.

std::string take_choice(Arguments& arguments, const std::string& option,
                        const std::vector<std::string>& choices, const std::string& otherwise) {
  std::string choice = arguments.take_value(option).value_or(otherwise);
  if (std::ranges::count(choices, choice) > 0) return choice;
  throw error("--" + option, "\"{}\" is not allowed", printable(choice)).fix("give one of " + join(choices));
}

/// For a run or one of its checkpoints, in the run's export folder; and else beside the file. Only the
/// result in fp32 takes the names that the run itself writes.
fs::path default_output(const fs::path& model, const std::string& use, const std::string& precision,
                        const std::string& format) {
  std::string name = is_folder(model) ? "model" : model.stem().string();
  if (use != kDefaultUse) name += "-" + use;
  if (precision != "fp32") name += "-" + precision;
  const std::optional<RunFiles> run = is_folder(model) ? RunFiles{model} : RunFiles::of_checkpoint(model);
  return (run ? run->exported() : model).parent_path() / (name + "." + format);
}

void check_output(const fs::path& output, const ModelFile& input) {
  if (!output.has_filename() || is_folder(output))
    throw error("--output", "\"{}\" is not a file's name", output.string())
        .fix("give one such as model.onnx");
  std::error_code missing;
  if (RunFiles::of_checkpoint(output) || fs::equivalent(input.path(), output, missing))
    throw error(output.string(), "is the place of the input or of a checkpoint")
        .fix("choose another --output");
}

}  // namespace

void export_command(Arguments& arguments) {
  const std::optional<std::string> given = arguments.take_value("output");
  const bool names_safetensors = given && given->ends_with(".safetensors");
  const std::string format =
      take_choice(arguments, "format", {"onnx", "safetensors"}, names_safetensors ? "safetensors" : "onnx");
  const std::string precision_name = take_choice(arguments, "precision", kPrecisions, "fp32");
  const auto precision =
      static_cast<ExportPrecision>(std::ranges::find(kPrecisions, precision_name) - kPrecisions.begin());
  if (format == "safetensors" && precision == ExportPrecision::int8)
    throw error("--precision", "int8 is for ONNX only").fix("use --format onnx, or fp32 or fp16");

  const std::string use = arguments.take_value("use").value_or(kDefaultUse);
  const fs::path input = arguments.expect_word("MODEL");
  SavedModel model = open_model(input, use);
  const fs::path output =
      given ? fs::path(expand_home(*given)) : default_output(input, use, precision_name, format);
  check_output(output, model.file);
  if (format == "onnx") {
    export_onnx(output, model, take_settings(arguments, settings_of(model.file)).finish(), precision);
  } else {
    arguments.expect_end();
    export_safetensors(output, model, precision);
  }
  print_line("exported: " + printable(output.string()));
}

}  // namespace gradus
