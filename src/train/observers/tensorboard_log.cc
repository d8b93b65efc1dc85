#include "train/observers/tensorboard_log.h"

#include "formats/tensorboard/event_files.h"

namespace gradus {

EventWriter writer_with_graph(const fs::path& folder, const Graph& graph) {
  const bool has_graph = !files_in(folder).empty();
  EventWriter writer(folder);
  if (!has_graph) writer.graph(graph);
  writer.flush();
  return writer;
}

TensorBoardLog::TensorBoardLog(const fs::path& folder, Experiment& experiment) : run_(experiment) {
  const Progress& progress = run_.progress;
  const int64_t last = progress.step == 0 ? -1 : progress.step;
  remove_events_after(folder / "train", last);
  remove_events_after(folder / "validation", progress.awaits_evaluation ? last - 1 : last);
  if (!run_.config.tensorboard.enabled) return;
  train_ = writer_with_graph(folder / "train", run_.learner.programs().graph);
  validation_.emplace(folder / "validation");
}

void TensorBoardLog::on_report(const Report& report) {
  std::optional<EventWriter>& events = report.kind == Report::Kind::eval ? validation_ : train_;
  if (!events) return;
  const bool is_step = report.kind == Report::Kind::step;
  const auto scalar = [&](const char* name, std::optional<double> value) {
    if (value) events->scalar(fmt::format("{}/{}", is_step ? "step" : "epoch", name), *value, report.step);
  };
  scalar("loss", report.loss);
  scalar("accuracy", report.accuracy);
  scalar("mean_average_precision", report.mean_average_precision());
  for (size_t i = 0; report.labels && i < report.labels->classes.size(); ++i) {
    const auto value_of = [](const std::optional<Estimated>& share) {
      return share ? std::optional(share->value) : std::nullopt;
    };
    const Scorecard::Class& label = report.labels->classes[i];
    for (const auto& [name, value] : {std::pair("precision", value_of(label.precision())),
                                      {"recall", value_of(label.recall())},
                                      {"f1", label.f1()}}) {
      if (value) events->scalar(fmt::format("{}/{}", name, label.name), *value, report.step);
    }
  }
  scalar("learning_rate", report.learning_rate);
  scalar("gradient_norm", report.gradient_norm);
  if (report.skipped_updates > 0) scalar("skipped_updates", report.skipped_updates);
  if (report.kind == Report::Kind::train) add_histograms(*events, report.step);
  events->flush();  // Before any checkpoint of this step.
}

void TensorBoardLog::add_histograms(EventWriter& events, int64_t step) {
  Session& session = run_.learner.session();
  for (const auto& [parameter, gradient] : run_.learner.programs().training[0].kept_gradients) {
    events.histogram("weights/" + parameter.name(), session.read(parameter), step);
    if (run_.position().ends_update)
      events.histogram("gradients/" + parameter.name(), session.read(gradient), step);
  }
}

}  // namespace gradus
