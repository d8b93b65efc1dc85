#include "train/metrics_log.h"

#include <array>
#include <nlohmann/json.hpp>

#include "formats/json.h"

namespace gradus {

MetricsLog::MetricsLog(fs::path path) : path_(std::move(path)) { write_file(path_, ""); }

void MetricsLog::on_report(const Report& report) {
  constexpr std::array kKinds{"step", "train", "eval"};
  Json line{{"kind", kKinds[static_cast<size_t>(report.kind)]},
            {"step", report.step},
            {"epoch", report.epoch},
            {"loss", report.loss},
            {"accuracy", report.accuracy},
            {"examples", report.examples}};
  if (report.learning_rate) line["learning_rate"] = *report.learning_rate;
  if (report.gradient_norm) line["gradient_norm"] = *report.gradient_norm;
  append_to_file(path_, line.dump() + "\n");
}

}  // namespace gradus
