#include "train/result.h"

#include "base/messages.h"
#include "base/table.h"
#include "base/text.h"
#include "train/inference/export.h"
#include "train/report/report.h"
#include "train/resolve/resolve.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

fs::path export_for_tensorrt(const RunFiles& files, SavedModel& model, const RunConfig& config,
                             const std::string& precision) {
  struct Variant {
    std::string_view name, folder;
    ExportPrecision precision;
  };
  constexpr auto kVariants =
      std::to_array<Variant>({{"fp32", "TensorRT_FP32", ExportPrecision::fp32},
                              {"fp16", "TensorRT_FP16", ExportPrecision::fp16},
                              {"int8", "TensorRT_INT8", ExportPrecision::signed_int8}});
  const Variant& variant = *find_named(kVariants, precision);
  const fs::path path = files.export_folder() / variant.folder / "model.onnx";
  export_onnx(path, model, settings_of(model.file, config), variant.precision);
  return path;
}

std::string result_line(const Experiment& run, const SavedModel& model, const Scorecard& scores) {
  const int64_t step = model.file.step();
  const bool is_best = run.config.early_stopping.patience && step == run.progress.best.step;
  std::string weights = is_best ? "the best checkpoint's weights" : "the last weights";
  if (model.file.has_moving_average())
    weights = is_best ? "the best checkpoint's moving average" : "the moving average";
  std::string score = "not validated";
  if (scores.examples > 0) {
    score = fmt::format("accuracy: {:.2f} on {}", 100 * scores.accuracy(),
                        counted(scores.examples, "validation image"));
    if (const std::optional<std::string> gap = scores.unscored_classes()) score += "; " + *gap;
  }
  return printable(fmt::format("result: {} (epoch {}, step {}), {}", weights,
                               run.timeline.at(step - 1).epoch + 1, step, score));
}

}  // namespace

std::vector<fs::path> export_and_report(Experiment& run, const RunFiles& files) {
  const Progress& progress = run.progress;
  if (progress.step < run.timeline.steps()) {
    print_line(fmt::format("stopped early: the validation {} has not gained since epoch {}",
                           run.config.checkpoint.best_by, progress.last_gain.epoch));
  }
  if (progress.best.step > 0) {
    print_line(fmt::format("best: {} (epoch {})", printable(files.checkpoint(progress.best.step).string()),
                           progress.best.epoch));
  }
  // It is read as eval and predict read it. Training is over, so the result takes the place of its weights.
  SavedModel model = open_model(files.folder);
  Session& session = run.learner.session();
  load_weights(model, run.programs.weights, session);
  save_variables(files.exported(), run.programs.weights, session,
                 model_metadata(run.config, run.data, model.file.step()), Checksum::no);
  export_onnx(files.exported_onnx(), run.config, run.data.classes, run.programs.graph, session);
  std::vector<fs::path> exported{files.exported(), files.exported_onnx()};
  if (const auto precision = run.config.exports.tensorrt_precision)
    exported.push_back(export_for_tensorrt(files, model, run.config, *precision));

  const Review scored = review(run);
  print_line(result_line(run, model, scored.scores));
  for (const fs::path& file : exported) print_line("exported: " + file.string());
  write_report(files, run, scored, model.file.step());
  print_line("report: " + files.report().string());
  return exported;
}

}  // namespace gradus
