#include "train/result.h"

#include <cmath>
#include "base/messages.h"
#include "base/table.h"
#include "base/text.h"
#include "nn/scope.h"
#include "train/exporting/export.h"
#include "train/inference/temperature.h"
#include "train/report/held_out_pass.h"
#include "train/report/report.h"
#include "train/resolve/resolve.h"
#include "train/setup/lineage.h"
#include "train/setup/weights_source.h"
#include "train/storage/run_result.h"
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

std::string score_in_words(const Review& review) {
  const Scorecard& scores = review.scores;
  if (scores.examples == 0) return "not validated";
  const std::optional<std::string> gap = scores.unscored_classes();
  return fmt::format("{} on {} ({}){}", scores.in_words(),
                     review.result.is_cross_validated
                         ? counted(scores.examples, "image") + ", cross-validated"
                         : counted(scores.examples, "validation image"),
                     scores.certainty_in_words(), gap ? "; " + *gap : "");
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
  result.confidence.write_to(metadata);
  save_variables(files.exported(), result.weights, result.session, metadata, Checksum::no);
  // No checkpoint has a probe's whole weights, so the run's folder needs an export too. An earlier one must
  // not stay.
  if (const fs::path inside = RunFiles{files.folder}.exported();
      files.exports && (result.is_probe || path_exists(inside))) {
    make_writable_folder(inside.parent_path());
    save_variables(inside, result.weights, result.session, metadata, Checksum::no);
  }
  export_onnx(files.exported_onnx(), result.config, result.data.classes, result.thresholds, result.confidence,
              result.images.graph(), result.session);
  std::vector<fs::path> exported{files.exported(), files.exported_onnx()};
  if (const auto precision = result.config.exports.tensorrt_precision) {
    SavedModel model{ModelFile(files.exported())};
    exported.push_back(export_for_tensorrt(files, model, result.config, *precision));
  }
  return exported;
}

void print_result(const Review& review, const std::vector<fs::path>& exported, const RunFiles& files) {
  const Result& result = review.result;
  const std::optional<std::string> flattery =
      review.scores.examples > 0 ? Lineage(files).flattery(result.data.validation) : std::nullopt;
  if (!result.confidence.temperature && !result.config.is_multi_label()) {
    print_line(fmt::format(
        "note: the probabilities are not calibrated, since a temperature needs {} held-out images",
        TemperatureFit::kFewestExamples));
  }
  print_line(printable(fmt::format("result: {}, {}{}", result.name, score_in_words(review),
                                   flattery ? "; " + *flattery : "")));
  for (const fs::path& file : exported) print_line("exported: " + file.string());
  if (!result.findings.suspects.empty()) {
    print_line(printable(fmt::format("suspects: {} ({} that the model disputes)", files.suspects().string(),
                                     counted(review.likely_wrong, "label"))));
  }
}

/// As a word of a command: one of the data's files, if it has any.
std::string example_picture(const Dataset& data) {
  const Split& split = data.validation.size() > 0 ? data.validation : data.train;
  return split.place && path_exists(split.place(0)) ? shell_word(split.place(0)) : "PICTURE";
}

std::vector<fs::path> hand_over(const Result& result, const RunFiles& files, const History* history) {
  std::vector<fs::path> exported = export_result(result, files);
  Scorecard scores(result.data.classes, result.outcomes, result.scored(), result.thresholds);
  scores.is_augmented = result.config.data.augments_tests() && !result.is_probe;
  RunResult{result.step,       result.is_probe,    result.is_cross_validated,
            scores.examples,   scores.correct,     scores.mean_average_precision(),
            result.confidence, scores.is_augmented}
      .write(files);
  write_suspects(files, result);
  const Review review(result, scores);
  print_result(review, exported, files);
  write_report(files, review, history);
  print_line("report: " + files.report().string());
  print_line(printable(fmt::format("next: gradus predict {} {} --top 3", shell_word(files.folder.string()),
                                   example_picture(result.data))));
  return exported;
}

/// Whether the probe that the run started from does better on the same examples.
bool is_better(const ProbeCheckpoint& probe, const Result& trained) {
  const auto merit = [&](const std::vector<Outcome>& outcomes, const std::vector<double>& thresholds) {
    const Scorecard scores(trained.data.classes, outcomes, trained.data.validation, thresholds);
    const std::string& metric = trained.config.checkpoint.best_by;
    const double score =
        metric == "accuracy" ? scores.accuracy() : scores.mean_average_precision().value_or(0);
    return std::pair(metric == "loss" ? 0 : score, std::isnan(scores.loss) ? -HUGE_VAL : -scores.loss);
  };
  return !trained.outcomes.empty() &&
         merit(probe.outcomes, probe.thresholds) > merit(trained.outcomes, trained.thresholds);
}

/// Returns false if the probe's frozen weights have gone.
bool load_probe(Experiment& run, const LinearHead& head, const ProbeCheckpoint& probe) {
  if (!pretrained_digest(run.config)) {
    print_warning("the probe that the run started from validates better, but its weights have gone",
                  "restore model.weights and run the command again");
    return false;
  }
  Session& session = run.learner.session();
  load_pretrained(run.config, run.programs.model, run.programs.weights, session);
  session.write(head.weight, probe.weight);
  session.write(head.bias, probe.bias);
  return true;
}

void take_probe(const ProbeCheckpoint& probe, Result& result) {
  result.is_probe = true;
  result.outcomes = probe.outcomes;
  result.thresholds = probe.thresholds;
  result.confidence = probe.confidence;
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
  Result result{.config = run.config,
                .data = run.data,
                .weights = run.programs.weights,
                .images = run.programs.images,
                .session = session,
                .pool = *run.resources.pool,
                .step = model.file.step(),
                .is_probe = model.file.is_probe(),
                .name = name_of_result(run, model.file),
                .thresholds = model.file.thresholds(run.config)};
  result.confidence.summary = model.confidence().summary;  // If an earlier command has finished the run.
  try {
    measure_result(run, result);
  } catch (...) {  // A validation picture that has gone must not cost the result.
    export_result(result, files);
    throw;
  }
  const std::optional<LinearHead> head = linear_head_of(run);
  if (std::optional<ProbeCheckpoint> probe = head ? ProbeCheckpoint::read(files.probe()) : std::nullopt;
      head && probe) {
    probe->outcomes.resize(result.outcomes.size());
    result.findings = probe->findings;
    if (result.is_probe || (is_better(*probe, result) && load_probe(run, *head, *probe))) {
      take_probe(*probe, result);
      result.step = progress.step;
    }
  }
  if (result.is_probe)
    result.name = "the probe that the run started from, which validates better than the trained network";
  const History history(files.metrics(), run.timeline);
  return hand_over(result, files, &history);
}

std::vector<fs::path> export_and_report(Probe& probe, const ProbeCheckpoint& classifier,
                                        const RunFiles& files) {
  Session& session = probe.network.session();
  session.write(probe.head.weight, classifier.weight);
  session.write(probe.head.bias, classifier.bias);
  const std::vector<Variable> weights = weights_of(probe.network.scope);
  Result result{.config = probe.config,
                .data = probe.data,
                .weights = weights,
                .images = probe.network.images,
                .session = session,
                .pool = probe.network.pool(),
                .name = "the probe",
                .is_cross_validated = classifier.is_cross_validated,
                .findings = classifier.findings};
  take_probe(classifier, result);
  return hand_over(result, files, nullptr);
}

}  // namespace gradus
