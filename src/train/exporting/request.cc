#include "train/exporting/request.h"

#include <algorithm>

#include "base/environment.h"
#include "base/messages.h"
#include "base/text.h"
#include "train/exporting/export.h"
#include "train/storage/run_files.h"

namespace gradus {
namespace {

/// Returns its position among the choices.
int64_t expect_choice(const std::string& option, const std::string& choice,
                      const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, choice);
  if (found != choices.end()) return found - choices.begin();
  throw error(option, "\"{}\" is not allowed", printable(choice)).fix("give one of " + join(choices));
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

fs::path ExportRequest::carry_out(SavedModel& model, Settings settings) const {
  const std::string kind = format.value_or(is_onnx() ? "onnx" : "safetensors");
  expect_choice("--format", kind, {"onnx", "safetensors"});
  const std::string numbers = precision.value_or(is_signed ? "int8" : "fp32");
  auto chosen = static_cast<ExportPrecision>(expect_choice("--precision", numbers, {"fp32", "fp16", "int8"}));
  if (kind == "safetensors" && chosen == ExportPrecision::int8)
    throw error("--precision", "int8 is for ONNX only").fix("use --format onnx, or fp32 or fp16");
  if (is_signed && chosen != ExportPrecision::int8)
    throw error("--signed", "is for int8 only").fix("leave it out");
  if (is_signed) chosen = ExportPrecision::signed_int8;

  fs::path path = output ? fs::path(expand_home(*output))
                         : default_output(input, use, is_signed ? "int8-signed" : numbers, kind);
  check_output(path, model.file);
  if (kind == "onnx") {
    export_onnx(path, model, std::move(settings), chosen, arrays);
  } else {
    export_safetensors(path, model, chosen);
  }
  print_line("exported: " + printable(path.string()));
  return path;
}

}  // namespace gradus
