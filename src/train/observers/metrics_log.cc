#include "train/observers/metrics_log.h"

#include <array>
#include <fstream>

#include "formats/json_reader.h"

namespace gradus {
namespace {

bool is_past(const nlohmann::json& line, const Experiment& run) {
  const Progress& progress = run.progress;
  if (!line.contains("step") || !line["step"].is_number_integer()) return false;  // Half written.
  if (line["step"] != progress.step) return line["step"] < progress.step;
  const auto kind = line.value("kind", nlohmann::json());
  if (kind == "step") return true;
  // A run that ended inside an epoch reported on that epoch, and will again now that it goes on.
  if (!run.position().ends_pass && progress.step < run.timeline.steps()) return false;
  return kind == "train" || !progress.awaits_evaluation;
}

}  // namespace

MetricsLog::MetricsLog(fs::path path, const Experiment& experiment) : path_(std::move(path)) {
  AtomicFile kept(path_);
  std::ifstream lines(path_);
  for (std::string line; std::getline(lines, line);) {
    if (is_past(parse_json(line), experiment)) kept.append(line + "\n");
  }
  kept.commit();
}

void MetricsLog::on_report(const Report& report) { append_to_file(path_, metrics_line(report)); }

std::string metrics_line(const Report& report) {
  constexpr std::array kKinds{"step", "train", "eval"};
  Json line{{"kind", kKinds[static_cast<size_t>(report.kind)]},
            {"step", report.step},
            {"epoch", report.epoch},
            {"loss", report.loss},
            {"accuracy", report.accuracy},
            {"examples", report.examples}};
  if (report.labels) {
    line["mean_average_precision"] = report.mean_average_precision().value_or(0);
    line["classes"] = report.labels->classes_as_json();
  }
  if (!report.pass.empty()) line["pass"] = report.pass;
  if (report.learning_rate) line["learning_rate"] = *report.learning_rate;
  if (report.gradient_norm) line["gradient_norm"] = *report.gradient_norm;
  if (report.skipped_updates > 0) line["skipped_updates"] = report.skipped_updates;
  return line.dump() + "\n";
}

}  // namespace gradus
