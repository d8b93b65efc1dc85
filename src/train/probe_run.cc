#include "train/probe_run.h"

#include "base/messages.h"
#include "base/signals.h"
#include "base/text.h"
#include "models/models.h"
#include "nn/scope.h"
#include "train/inference/evaluation.h"
#include "train/observers/metrics_log.h"
#include "train/result.h"
#include "train/run/run_folder.h"
#include "train/run/summary.h"

namespace gradus {
namespace {

ProbeCheckpoint fit_or_stop(Probe& probe) {
  try {
    return probe.fit();
  } catch (const Stopped&) {
    show_status("");
    if (probe.ranks.leads())
      print_line("stopped: the features so far are cached; the same command goes on from there");
    throw;
  }
}

Scorecard scores_of(const ProbeCheckpoint& classifier, const Dataset& data) {
  return {data.classes, classifier.outcomes, classifier.is_cross_validated ? data.train : data.validation,
          classifier.thresholds};
}

/// The export of a finished run, which then needs its first weights no more.
std::optional<SavedModel> sound_export(const RunFiles& inside) {
  try {
    return SavedModel{ModelFile(inside.exported())};
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// To the log and to the caller, a probe is a run of one epoch and one step.
void save_classifier(const ProbeCheckpoint& classifier, const Dataset& data, const RunFiles& files,
                     const TrainOptions& options) {
  const Scorecard scores = scores_of(classifier, data);
  Report report{Report::Kind::eval, 1, 1, scores.loss, scores.accuracy(), scores.examples};
  if (scores.is_multi_label) report.labels = scores;
  write_file(files.metrics(), scores.examples > 0 ? metrics_line(report) : "");
  classifier.write(files.probe());
  Json metrics = Json::object();
  if (scores.examples > 0) metrics = {{"val_loss", scores.loss}, {"val_accuracy", scores.accuracy()}};
  if (scores.examples > 0 && scores.is_multi_label)
    metrics["val_mean_average_precision"] = scores.mean_average_precision().value_or(0);
  if (options.on_epoch) options.on_epoch(1, 1, metrics);
}

}  // namespace

fs::path run_probe(Resolved run, const TrainOptions& options, RunClock& clock) {
  const Ranks& ranks = options.ranks;
  std::optional<RunFolder> folder;
  if (ranks.leads()) folder.emplace(run.config, std::move(run.marker));
  std::optional<ProbeCheckpoint> classifier =
      folder ? ProbeCheckpoint::read(folder->files().probe()) : std::nullopt;
  std::optional<SavedModel> exported = classifier ? sound_export({run.config.run_dir}) : std::nullopt;
  Probe::Fill fill;
  if (exported) {
    fill = [&model = *exported](Probe& probe, Session& session) {
      load_saved(model, probe.config, weights_of(probe.network.scope), session);
    };
  }
  Probe probe(run.config, run.data, ranks, fill);
  const bool is_fitted = ranks.any(classifier.has_value());
  const DeferredSignals deferred;
  if (!folder) {
    if (!is_fitted) fit_or_stop(probe);
    ranks.wait_for_all();
    return {};
  }

  const RunFiles& files = folder->files();
  std::vector<std::string> notes = options.notes;
  if (is_fitted) notes.emplace_back("the probe has been fitted already");
  const std::vector<std::string> summary = summary_of(probe, notes);
  folder->prepare_probe(run.config, run.data, kElementBytes * parameter_count(probe.network.scope));
  for (const std::string& line : summary) print_line(line);
  if (!classifier) clock.count_for(files);
  if (!classifier) save_classifier(classifier.emplace(fit_or_stop(probe)), run.data, files, options);
  ranks.wait_for_all();
  export_and_report(probe, *classifier, files);
  return files.folder;
}

void start_from_probe(Experiment& run, const RunFiles* files) {
  if (!run.ranks.any(run.config.recipe == "finetune" && run.pretrained.has_new_classes)) return;
  const std::optional<LinearHead> head = linear_head_of(run);
  if (!head) return;
  Probe probe(run.config, run.data, run.ranks);
  const ProbeCheckpoint classifier = fit_or_stop(probe);
  if (files != nullptr) {
    classifier.write(files->probe());
    if (const Scorecard scores = scores_of(classifier, run.data); scores.examples > 0)
      print_line(
          fmt::format("probe: loss: {:.4f}, {}; training starts from it", scores.loss, scores.in_words()));
    run.learner.session().write(head->weight, classifier.weight);
    run.learner.session().write(head->bias, classifier.bias);
  }
  run.begin();
}

}  // namespace gradus
