#include "train/train.h"

#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "train/estimate.h"
#include "train/observers/checkpointer.h"
#include "train/observers/console.h"
#include "train/observers/divergence.h"
#include "train/observers/early_stopping.h"
#include "train/observers/metrics_log.h"
#include "train/observers/plateau.h"
#include "train/observers/rate_finder.h"
#include "train/observers/search_log.h"
#include "train/observers/server_reporter.h"
#include "train/observers/tensorboard_log.h"
#include "train/observers/upstride_layout.h"
#include "train/observers/wandb_reporter.h"
#include "train/probe_run.h"
#include "train/ranks/agreement.h"
#include "train/report/search_result.h"
#include "train/resolve/resolve.h"
#include "train/result.h"
#include "train/run/loop.h"
#include "train/run/run_folder.h"
#include "train/run/summary.h"
#include "train/setup/model.h"

namespace gradus {
namespace {

bool has_upstride_layout(const Experiment& experiment) { return experiment.config.layout == "upstride"; }

std::unique_ptr<Observer> tensorboard_log(const RunFiles& files, Experiment& experiment) {
  if (has_upstride_layout(experiment)) return std::make_unique<UpstrideLog>(files.tensorboard(), experiment);
  return std::make_unique<TensorBoardLog>(files.tensorboard(), experiment);
}

void print_layers(const Experiment& experiment) {
  const std::string text = to_text(census_of(experiment.config, experiment.validation_loader.image()));
  for (const std::string_view line : split_lines(trim(text))) print_line(line);
}

/// Runs the loop and saves a last checkpoint. `log` writes for TensorBoard, `deciders` (early stopping,
/// plateau) run before each checkpoint, and `services` after it. Returns whether that is the end of the run.
bool run_observed(Experiment& experiment, const RunFiles& files, Observer& log,
                  const std::vector<Observer*>& deciders = {}, const std::vector<Observer*>& services = {}) {
  DivergenceWatch divergence(experiment);
  RateFinder finder(experiment);
  MetricsLog metrics(files.metrics(), experiment);
  Console console(experiment.progress.step, experiment.timeline.steps());
  Checkpointer checkpointer(files, experiment, [&] {
    if (has_upstride_layout(experiment)) link_epochs(files, experiment.timeline);
  });
  std::vector<Observer*> observers{&divergence, &metrics, &log, &console};
  if (experiment.config.finds_rate()) observers.front() = &finder;  // Such a run is meant to diverge.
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
  } catch (const PictureTooLarge&) {
    checkpointer.save_after_failure();
    throw;
  } catch (const FilesUnavailable&) {
    checkpointer.save_after_failure();
    experiment.ranks.wait_for_all();
    throw;
  }
}

std::runtime_error with_advice(const FilesUnavailable& outage, const Experiment& experiment) {
  const std::string text = outage.what();
  if (text.find('\n') != std::string::npos) return std::runtime_error(text);
  return std::runtime_error(fmt::format(
      "{}\n  fix: restore them, and the same command goes on from step {}; or go on without them, by "
      "adding --data.skip_missing --run_dir={}",
      text, experiment.progress.step, printable(experiment.config.run_dir)));
}

[[noreturn]] void stop(const Progress& progress) {
  print_line(fmt::format("stopped: at step {}; the same command goes on from there", progress.step));
  throw Stopped();
}

void run_training(Experiment& experiment, const RunFiles& files, const TrainOptions& options) {
  Json described =
      options.original_config.is_null() ? experiment.config.settings.to_json() : options.original_config;
  described.erase("server");
  ServerReporter server(files, experiment, described);
  WandbReporter wandb(files, experiment, described);
  EpochCallback callback(experiment, options.on_epoch);
  EarlyStopping early_stopping(experiment);
  PlateauWatch plateau(experiment);
  const bool is_over = run_observed(experiment, files, *tensorboard_log(files, experiment),
                                    {&early_stopping, &plateau}, {&server, &wandb, &callback});
  server.throw_if_refused();
  if (!is_over) stop(experiment.progress);

  std::vector<fs::path> exported;
  if (experiment.config.finds_rate()) {
    report_sweep(experiment.progress.sweep, files.rate_plot());
  } else {
    exported = export_and_report(experiment, files);
  }
  server.finish(exported);
  wandb.finish();
}

void run_search(Experiment& experiment, const RunFiles& files, const Search& search,
                const TrainOptions& options) {
  SearchLog log(files, experiment, search.space, has_upstride_layout(experiment) ? 0 : 1);
  EpochCallback callback(experiment, options.on_epoch);
  if (!run_observed(experiment, files, log, {}, {&callback})) stop(experiment.progress);
  finish_search(files, experiment, search);
}

/// The run on a rank that does not lead. It watches only for what changes its updates.
void follow(Experiment& experiment) {
  const DeferredSignals deferred;
  start_from_probe(experiment, nullptr);
  PlateauWatch plateau(experiment);
  // Waits for rank 0 to save: mpirun kills all ranks once one exits with an error.
  try {
    const bool is_over =
        run_loop(experiment, experiment.search ? std::vector<Observer*>() : std::vector<Observer*>{&plateau});
    experiment.ranks.wait_for_all();
    if (!is_over) throw Stopped();
  } catch (const FilesUnavailable&) {
    experiment.ranks.wait_for_all();
    throw;
  }
}

}  // namespace

fs::path train(Settings settings, const TrainOptions& options) {
  const Ranks& ranks = options.ranks;
  RunClock clock;
  Resolved run = resolve_training(std::move(settings), options.arrays, ranks, estimate_time);
  check_agreement(run.config, run.data, ranks);
  if (run.config.is_probe()) return run_probe(std::move(run), options, clock);
  if (!ranks.leads()) {
    Experiment experiment(std::move(run.config), std::move(run.data), ranks);
    follow(experiment);
    return {};
  }
  RunFolder folder(run.config, std::move(run.marker));
  Experiment experiment(std::move(run.config), std::move(run.data), ranks, folder.checkpoint());
  const std::vector<std::string> summary = summary_of(experiment, folder.checkpoint(), options.notes);
  const RunFiles& files = folder.files();

  const DeferredSignals deferred;
  folder.prepare(experiment);
  if (experiment.progress.step < experiment.timeline.steps()) clock.count_for(files);
  if (!options.original_config.is_null())
    write_file(files.original_config(), to_block_yaml(options.original_config));
  if (experiment.config.log_layers) print_layers(experiment);
  for (const std::string& line : summary) print_line(line);
  try {
    start_from_probe(experiment, &files);
    experiment.search ? run_search(experiment, files, *experiment.search, options)
                      : run_training(experiment, files, options);
  } catch (const FilesUnavailable& outage) {
    throw with_advice(outage, experiment);
  }
  return files.folder;
}

}  // namespace gradus
