#include "train/train.h"

#include "base/messages.h"
#include "base/signals.h"
#include "base/table.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "train/inference/export.h"
#include "train/loop.h"
#include "train/observers/checkpointer.h"
#include "train/observers/console.h"
#include "train/observers/divergence.h"
#include "train/observers/early_stopping.h"
#include "train/observers/metrics_log.h"
#include "train/observers/plateau.h"
#include "train/observers/rate_finder.h"
#include "train/observers/server_reporter.h"
#include "train/observers/tensorboard_log.h"
#include "train/observers/upstride_layout.h"
#include "train/observers/wandb_reporter.h"
#include "train/ranks/agreement.h"
#include "train/report/report.h"
#include "train/search/result.h"
#include "train/search/search_log.h"
#include "train/setup/model_settings.h"
#include "train/setup/resolve.h"
#include "train/setup/summary.h"
#include "train/storage/run_folder.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

std::unique_ptr<Observer> tensorboard_log(const RunFiles& files, Experiment& experiment) {
  if (has_upstride_layout(experiment.settings))
    return std::make_unique<UpstrideLog>(files.tensorboard(), experiment);
  return std::make_unique<TensorBoardLog>(files.tensorboard(), experiment);
}

void print_layers(const Experiment& experiment) {
  const std::string text = to_text(census_of(experiment.settings, experiment.validation_loader.image()));
  for (const std::string_view line : split_lines(trim(text))) print_line(line);
}

/// From the export that is there already.
fs::path export_for_tensorrt(const RunFiles& files, const Settings& run, const std::string& precision) {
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
  SavedModel model = open_model(files.exported(), "last");
  Settings settings = settings_of(model.file).finish();
  for (const char* name : kDeviceSettings) settings.set(name, run.get(name));
  export_onnx(path, model, settings, variant.precision);
  return path;
}

/// Runs the loop, and saves where it ends. `log` writes for TensorBoard, `deciders` come before each
/// checkpoint, and `services` after it. Returns whether that is the end of the run.
bool run_observed(Experiment& experiment, const RunFiles& files, Observer& log,
                  const std::vector<Observer*>& deciders = {}, const std::vector<Observer*>& services = {}) {
  DivergenceWatch divergence(experiment);
  RateFinder finder(experiment);
  MetricsLog metrics(files.metrics(), experiment);
  Console console(experiment.progress.step, experiment.timeline.steps());
  Checkpointer checkpointer(files, experiment);
  std::vector<Observer*> observers{&divergence, &metrics, &log, &console};
  if (finds_rate(experiment.settings)) observers.front() = &finder;  // Such a run is meant to diverge.
  observers.insert(observers.end(), deciders.begin(), deciders.end());
  observers.push_back(&checkpointer);
  observers.insert(observers.end(), services.begin(), services.end());

  try {
    const bool is_over = run_loop(experiment, observers);
    checkpointer.save();
    experiment.ranks.wait_for_all();
    return is_over;
  } catch (const DeviceMemoryError&) {
    if (experiment.can_be_saved()) checkpointer.save();
    throw;
  }
}

[[noreturn]] void stop(const Progress& progress) {
  print_line(fmt::format("stopped: at step {}; the same command goes on from there", progress.step));
  throw Stopped();
}

/// Returns the files that it has exported.
std::vector<fs::path> export_results(Experiment& experiment, const RunFiles& files) {
  const Progress& progress = experiment.progress;
  if (progress.step < experiment.timeline.steps()) {
    print_line(fmt::format("stopped early: the validation {} has not gained since epoch {}",
                           experiment.settings.get<std::string>("checkpoint.best_by"),
                           progress.last_gain.epoch));
  }
  if (progress.best.step > 0) {
    print_line(fmt::format("best: {} (epoch {})", printable(files.checkpoint(progress.best.step).string()),
                           progress.best.epoch));
  }
  save_variables(files.exported(), experiment.learner.programs().weights, experiment.learner.session(),
                 model_metadata(experiment.settings, experiment.data, progress.step), Checksum::no);
  export_onnx(files.exported_onnx(), experiment);
  std::vector<fs::path> exported{files.exported(), files.exported_onnx()};
  if (const auto precision = experiment.settings.find<std::string>("export.tensorrt_precision"))
    exported.push_back(export_for_tensorrt(files, experiment.settings, *precision));
  for (const fs::path& file : exported) print_line("exported: " + file.string());
  write_report(files, experiment);
  print_line("report: " + files.report().string());
  return exported;
}

void run_training(Experiment& experiment, const RunFiles& files, const TrainOptions& options) {
  Json config = options.upstride_config.is_null() ? experiment.settings.to_json() : options.upstride_config;
  config.erase("server");
  ServerReporter server(files, experiment, config);
  WandbReporter wandb(files, experiment, config);
  EpochCallback callback(experiment, options.on_epoch);
  EarlyStopping early_stopping(experiment);
  PlateauWatch plateau(experiment);
  const bool is_over = run_observed(experiment, files, *tensorboard_log(files, experiment),
                                    {&early_stopping, &plateau}, {&server, &wandb, &callback});
  server.throw_if_refused();
  if (!is_over) stop(experiment.progress);

  std::vector<fs::path> exported;
  if (finds_rate(experiment.settings)) {
    report_sweep(experiment.progress.sweep, files.rate_plot());
  } else {
    exported = export_results(experiment, files);
  }
  server.finish(exported);
  wandb.finish();
}

void run_search(Experiment& experiment, const RunFiles& files, const Search& search,
                const TrainOptions& options) {
  SearchLog log(files, experiment, search.space);
  EpochCallback callback(experiment, options.on_epoch);
  if (!run_observed(experiment, files, log, {}, {&callback})) stop(experiment.progress);
  finish_search(files, experiment, search);
}

/// The run on a rank that does not lead. It watches only for what changes its updates.
void follow(Experiment& experiment) {
  const DeferredSignals deferred;
  PlateauWatch plateau(experiment);
  const bool is_over =
      run_loop(experiment, experiment.search ? std::vector<Observer*>() : std::vector<Observer*>{&plateau});
  experiment.ranks
      .wait_for_all();  // If it ended now, the launcher would end the leader before that has saved.
  if (!is_over) throw Stopped();
}

}  // namespace

fs::path train(Settings settings, const TrainOptions& options) {
  const Ranks& ranks = options.ranks;
  check_settings(settings);
  Dataset data = open_data(settings, options.arrays);
  resolve(settings, data, ranks);
  check_agreement(settings, data, ranks);
  if (!ranks.leads()) {
    Experiment experiment(std::move(settings), std::move(data), ranks);
    follow(experiment);
    return {};
  }
  RunFolder folder(settings, data);
  Experiment experiment(std::move(settings), std::move(data), ranks, folder.checkpoint());
  const std::vector<std::string> summary = summary_of(experiment, folder.checkpoint(), options.notes);
  const RunFiles& files = folder.files();

  const DeferredSignals deferred;
  folder.prepare(experiment);
  if (!options.upstride_config.is_null())
    write_file(files.upstride_config(), to_block_yaml(options.upstride_config));
  if (experiment.settings.get<bool>("log_layers")) print_layers(experiment);
  for (const std::string& line : summary) print_line(line);
  experiment.search ? run_search(experiment, files, *experiment.search, options)
                    : run_training(experiment, files, options);
  return files.folder;
}

}  // namespace gradus
