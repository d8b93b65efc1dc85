#include "train/result.h"

#include "base/messages.h"
#include "base/signals.h"
#include "base/table.h"
#include "base/text.h"
#include "train/inference/export.h"
#include "train/report/report.h"
#include "train/resolve/resolve.h"
#include "train/step/freezing.h"
#include "train/step/objective.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

/// Before the run's end, a small data set gets a smaller sample, so that its epochs do not take much longer.
int64_t examples_in(SampleSize size, const Experiment& run) {
  constexpr int64_t kMost = 512;
  if (size == SampleSize::small) return 64;
  return run.progress.step == run.timeline.steps()
             ? kMost
             : std::clamp<int64_t>(run.train_loader.size() / 8, 128, kMost);
}

/// Batches from all over the epoch, which may be sorted by class.
NormStatistics measure(Experiment& run, SampleSize size) {
  const ResultModel& result = run.programs.result;
  Loader& loader = run.train_loader;
  const int64_t group = std::min(result.group, loader.size());
  const int64_t in_epoch = loader.size() / group;
  const int64_t batches = std::min(in_epoch, ceil_div(examples_in(size, run), group));
  int64_t done = 0;
  const NormStatistics means = result.meter.measure(run.learner.session(), [&]() -> const Batch* {
    if (done == batches || (size == SampleSize::full && stop_requested())) return nullptr;
    return &loader.load(run.position().epoch, done++ * in_epoch / batches * group, group);
  });
  return done == batches ? means : NormStatistics();
}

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

bool has_measured_statistics(const Experiment& run) {
  const Position at = run.position();
  const int64_t group = run.programs.norm_group;
  return run.programs.result.needs_measuring(at.epoch * ceil_div(run.timeline.pass().examples(), group) +
                                             ceil_div(at.first + at.count, group));
}

void fit_statistics(Experiment& run, SampleSize size) {
  Session& session = run.learner.session();
  const bool measures = has_measured_statistics(run);
  const NormStatistics means = measures ? measure(run, size) : NormStatistics();
  if (measures && size == SampleSize::full && stop_requested()) return;
  for (const auto& [running, measured] : run.programs.result.measured) {
    const Tensor values(measured.type());
    const auto mean = means.find(running.name());
    if (mean != means.end())
      std::ranges::transform(mean->second, values.values().begin(),
                             [](double x) { return static_cast<float>(x); });
    session.write(measured, mean != means.end() && is_finite(values) ? values : session.read(running));
  }
  run.measured_at = run.progress.step;
  run.progress.has_slow_statistics = run.programs.result.has_slow_statistics();
}

bool trains_soundly(Experiment& run) {
  const Programs& programs = run.programs;
  const Scope scope =
      hooked_scope(programs.graph, {.training = true}, Freezing(run.config).hooks(programs.keys));
  const Value logits =
      on_whole_batches(programs.present, [&] { return logits_of(run.config, scope, programs.images); });
  const Batch& batch =
      run.train_loader.load(run.position().epoch, 0, std::min(run.memory.cut.slice, run.train_loader.size()));
  return is_finite(run.learner.session().eval(
      logits,
      {{programs.images, batch.images}, {programs.keys, batch.keys}, {programs.present, batch.present}}));
}

std::vector<fs::path> hand_over(Experiment& run, const RunFiles& files) {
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
  export_onnx(files.exported_onnx(), run);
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
