#include "train/report/history.h"

#include <algorithm>
#include <fstream>

#include "formats/json_reader.h"

namespace gradus {

History::History(const fs::path& metrics, const Timeline& timeline) : timeline_(timeline) {
  std::ifstream lines(metrics);
  for (std::string text; std::getline(lines, text);) {
    const auto fields = parse_json(text);
    const auto has = [&](const char* key) { return fields.contains(key) && fields[key].is_number(); };
    if (!has("step") || !fields.contains("kind") || !fields["kind"].is_string() || fields["step"] < 1 ||
        fields["step"] > timeline.steps() || (fields.contains("pass") && fields["pass"] != "weights"))
      continue;
    Line& line = lines_.emplace_back(Line{fields["kind"], fields["step"]});
    for (const char* key : {"loss", "accuracy", "mean_average_precision"}) {
      if (has(key)) line.metrics[key] = fields[key];
    }
  }
}

double History::epochs_at(int64_t step) const {
  const int64_t epoch = timeline_.at(step - 1).epoch;
  const int64_t first = timeline_.first_step(epoch);
  return static_cast<double>(epoch) +
         static_cast<double>(step - first) / static_cast<double>(timeline_.first_step(epoch + 1) - first);
}

std::vector<Curve::Point> History::points(std::string_view kind, const std::string& metric,
                                          double scale) const {
  std::vector<Curve::Point> found;
  for (const Line& line : lines_) {
    if (line.kind == kind && line.metrics.contains(metric))
      found.push_back({epochs_at(line.step), scale * line.metrics.at(metric)});
  }
  return found;
}

std::vector<Curve> History::curves(const std::string& metric, double scale) const {
  return {{"training, by steps", "#a9c6ea", points("step", metric, scale)},
          {"training", "#1f68c2", points("train", metric, scale)},
          {"validation", "#c8500a", points("eval", metric, scale)}};
}

Html History::section(bool is_multi_label, std::optional<int64_t> exported_step) const {
  const std::optional<double> mark =
      exported_step ? std::optional(*exported_step > 0 ? epochs_at(*exported_step) : 0) : std::nullopt;
  const auto chart = [&](std::string_view title, const char* metric, double scale) {
    return draw({.title = title,
                 .x_label = "epoch",
                 .curves = curves(metric, scale),
                 .has_legend = true,
                 .exported_at = mark});
  };
  const bool has_precision = is_multi_label && !points("eval", "mean_average_precision").empty();
  return html(R"(<h2>Curves</h2><div class="row">{}{}</div>)", chart("Loss", "loss", 1),
              has_precision ? chart("Mean average precision, %", "mean_average_precision", 100)
                            : chart("Accuracy, %", "accuracy", 100));
}

std::optional<std::string> History::overfitting(int64_t exported_step) const {
  const double exported = epochs_at(exported_step);
  const auto until_exported = [&](std::vector<Curve::Point> some) {
    std::erase_if(some, [&](const Curve::Point& point) { return point.x > exported; });
    return some;
  };
  const std::vector<Curve::Point> losses = until_exported(points("eval", "loss"));
  const std::vector<Curve::Point> trained = until_exported(points("train", "accuracy", 100));
  const std::vector<Curve::Point> validated = until_exported(points("eval", "accuracy", 100));
  if (losses.empty() || trained.empty() || validated.empty()) return std::nullopt;
  const Curve::Point lowest = std::ranges::min(losses, {}, &Curve::Point::y);
  const double lead = trained.back().y - validated.back().y;
  if (losses.back().y > 1.15 * lowest.y && lead > 2) {
    return fmt::format(
        "The validation loss was lowest after epoch {:.3g}, and has since risen from {:.3g} to {:.3g}. "
        "Set early_stopping.patience, or add pictures or augmentation.",
        lowest.x, lowest.y, losses.back().y);
  }
  if (lead <= 10) return std::nullopt;
  return fmt::format(
      "The model is right on {:.0f}% of the pictures that it trains on, and on {:.0f}% of the others. "
      "Add pictures or augmentation, or start from pretrained weights.",
      trained.back().y, validated.back().y);
}

bool History::is_still_gaining() const {
  const std::vector<Curve::Point> losses = points("eval", "loss");
  return losses.size() > 1 &&
         losses.back().y <
             0.95 * std::ranges::min(std::span(losses).first(losses.size() - 1), {}, &Curve::Point::y).y;
}

}  // namespace gradus
