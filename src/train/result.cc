#include "train/result.h"

#include <cmath>
#include "base/messages.h"
#include "base/table.h"
#include "base/text.h"
#include "nn/scope.h"
#include "train/inference/export.h"
#include "train/report/report.h"
#include "train/resolve/resolve.h"
#include "train/setup/lineage.h"
#include "train/setup/weights_source.h"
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

/// Weights that a session holds, with what is said of them.
struct Result {
  const RunConfig& config;
  const Dataset& data;
  const std::vector<Variable>& weights;
  Session& session;
  int64_t step;
  bool is_probe;
  std::string name;  ///< Such as "the last weights (epoch 5, step 80)".
  std::vector<double> thresholds;
};

std::string score_in_words(const Review& review) {
  const Scorecard& scores = review.scores;
  if (scores.examples == 0) return "not validated";
  const std::optional<std::string> gap = scores.unscored_classes();
  return fmt::format("{} on {}{}", scores.in_words(),
                     review.is_cross_validated ? counted(scores.examples, "image") + ", cross-validated"
                                               : counted(scores.examples, "validation image"),
                     gap ? "; " + *gap : "");
}

std::string name_of_result(const Experiment& run, const ModelFile& file) {
  const bool is_best = run.config.early_stopping.patience && file.step() == run.progress.best.step;
  std::string weights = is_best ? "the best checkpoint's weights" : "the last weights";
  if (file.has_moving_average())
    weights = is_best ? "the best checkpoint's moving average" : "the moving average";
  return fmt::format("{} (epoch {}, step {})", weights, run.timeline.at(file.step() - 1).epoch + 1,
                     file.step());
}

std::vector<fs::path> export_result(const Result& result, const RunFiles& files) {
  Metadata metadata = model_metadata(result.config, result.data, result.step);
  if (result.is_probe) metadata[kIsProbe] = "true";
  if (!result.thresholds.empty()) metadata[kThresholds] = Json(result.thresholds).dump();
  save_variables(files.exported(), result.weights, result.session, metadata, Checksum::no);
  // No checkpoint has a probe's whole weights, so the run's folder needs an export too. An earlier one must
  // not stay.
  if (const fs::path inside = RunFiles{files.folder}.exported();
      files.exports && (result.is_probe || path_exists(inside))) {
    make_writable_folder(inside.parent_path());
    save_variables(inside, result.weights, result.session, metadata, Checksum::no);
  }
  export_onnx(files.exported_onnx(), result.config, result.data.classes, result.thresholds,
              result.weights[0].graph(), result.session);
  std::vector<fs::path> exported{files.exported(), files.exported_onnx()};
  if (const auto precision = result.config.exports.tensorrt_precision) {
    SavedModel model{ModelFile(files.exported())};
    exported.push_back(export_for_tensorrt(files, model, result.config, *precision));
  }
  return exported;
}

void report_result(const Result& result, const Review& review, const std::vector<fs::path>& exported,
                   const RunFiles& files, int64_t steps) {
  const std::optional<std::string> flattery =
      review.scores.examples > 0 ? Lineage(files).flattery(result.data.validation) : std::nullopt;
  print_line(printable(fmt::format("result: {}, {}{}", result.name, score_in_words(review),
                                   flattery ? "; " + *flattery : "")));
  for (const fs::path& file : exported) print_line("exported: " + file.string());
  write_report(files, result.config, result.data, steps, review,
               result.is_probe ? "a probe" : "of step " + with_commas(result.step));
  print_line("report: " + files.report().string());
}

/// If the probe that the run started from does better on the same examples, loads and returns it.
std::optional<ProbeCheckpoint> load_better_probe(Experiment& run, const RunFiles& files,
                                                 const std::vector<Outcome>& trained,
                                                 const std::vector<double>& thresholds) {
  const std::optional<LinearHead> head = linear_head_of(run);
  std::optional<ProbeCheckpoint> saved =
      head && !trained.empty() ? ProbeCheckpoint::read(files.probe()) : std::nullopt;
  if (!head || !saved) return std::nullopt;
  ProbeCheckpoint& probe = *saved;
  probe.outcomes.resize(trained.size());
  const auto merit = [&](const std::vector<Outcome>& outcomes, const std::vector<double>& own_thresholds) {
    const Scorecard scores(run.data.classes, outcomes, run.data.validation, own_thresholds);
    const std::string& metric = run.config.checkpoint.best_by;
    const double score =
        metric == "accuracy" ? scores.accuracy() : scores.mean_average_precision().value_or(0);
    return std::pair(metric == "loss" ? 0 : score, std::isnan(scores.loss) ? -HUGE_VAL : -scores.loss);
  };
  if (merit(probe.outcomes, probe.thresholds) <= merit(trained, thresholds)) return std::nullopt;
  if (!pretrained_digest(run.config)) {
    print_warning(
        "the probe that the run started from validates better, but its weights have gone; restore "
        "model.weights and run the command again");
    return std::nullopt;
  }
  Session& session = run.learner.session();
  load_pretrained(run.config, run.programs.model, run.programs.weights, session);
  session.write(head->weight, probe.weight);
  session.write(head->bias, probe.bias);
  return saved;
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
  load_saved(model, run.config, run.programs.weights, session);
  const bool was_probe = model.file.is_probe();
  Result result{run.config,
                run.data,
                run.programs.weights,
                session,
                model.file.step(),
                was_probe,
                name_of_result(run, model.file),
                model.file.thresholds(run.config)};
  // The export comes first, since a validation picture that has gone must not cost the result.
  std::vector<fs::path> exported = export_result(result, files);
  std::vector<Outcome> outcomes = validation_outcomes(run);
  if (auto better = was_probe ? std::nullopt : load_better_probe(run, files, outcomes, result.thresholds)) {
    outcomes = std::move(better->outcomes);
    result.thresholds = better->thresholds;
    result.step = progress.step;
    result.is_probe = true;
    exported = export_result(result, files);
  }
  if (result.is_probe)
    result.name = "the probe that the run started from, which validates better than the trained network";
  report_result(
      result,
      Review(run.config, run.data, run.data.validation, outcomes, result.thresholds, *run.resources.pool),
      exported, files, progress.step);
  return exported;
}

std::vector<fs::path> export_and_report(Probe& probe, const ProbeCheckpoint& classifier,
                                        const RunFiles& files) {
  Session& session = probe.network.session();
  session.write(probe.head.weight, classifier.weight);
  session.write(probe.head.bias, classifier.bias);
  const std::vector<Variable> weights = weights_of(probe.network.scope);
  const Result result{probe.config, probe.data,           weights, session, 0, true,
                      "the probe",  classifier.thresholds};
  std::vector<fs::path> exported = export_result(result, files);
  const Split& scored = classifier.is_cross_validated ? probe.data.train : probe.data.validation;
  report_result(result,
                Review(probe.config, probe.data, scored, classifier.outcomes, classifier.thresholds,
                       probe.network.pool()),
                exported, files, 0);
  return exported;
}

}  // namespace gradus
