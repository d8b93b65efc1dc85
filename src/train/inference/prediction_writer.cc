#include "train/inference/prediction_writer.h"

#include <algorithm>

#include "base/text.h"
#include "formats/csv.h"
#include "formats/json_line.h"
#include "train/inference/label_scores.h"

namespace gradus {
namespace {

struct Guess {
  std::string_view label;
  double probability;
};

/// The likeliest first. Of equal ones, the first class comes first.
std::vector<Guess> best_guesses(const Prediction& prediction, const std::vector<std::string>& classes,
                                int64_t most) {
  std::vector<Guess> guesses;
  for (size_t i = 0; i < prediction.probabilities.size(); ++i)
    guesses.push_back({classes[i], prediction.probabilities[i]});
  std::ranges::stable_sort(guesses, std::greater(), &Guess::probability);
  guesses.resize(std::min(most, std::ssize(guesses)));
  return guesses;
}

/// With several labels, those that reach their thresholds.
std::vector<Guess> found(const Prediction& prediction, const std::vector<std::string>& classes,
                         const std::vector<double>& thresholds) {
  std::vector<Guess> guesses;
  for (const int32_t label : labels_found(prediction.probabilities, thresholds))
    guesses.push_back({classes[label], prediction.probabilities[label]});
  return guesses;
}

}  // namespace

double parse_confidence(const std::string& given, std::string_view place) {
  const bool is_percent = given.ends_with('%');
  const double share = parse_number(given.substr(0, given.size() - (is_percent ? 1 : 0))).value_or(-1) /
                       (is_percent ? 100 : 1);
  if (share >= 0 && share <= 1) return share;
  throw error(place, "\"{:.80}\" is not allowed", printable(given))
      .fix("give a probability such as 0.9, or 90%");
}

PredictionWriter::PredictionWriter(const Predictor& predictor, std::optional<int64_t> given_top,
                                   std::optional<double> least_confidence)
    : classes(predictor.classes()),
      thresholds(predictor.thresholds()),
      top(std::min(given_top.value_or(1), std::ssize(classes))),
      is_top_given(given_top.has_value()),
      min_confidence(least_confidence) {}

std::vector<std::string> PredictionWriter::names_found(const Prediction& prediction) const {
  std::vector<std::string> names;
  for (const Guess& guess : found(prediction, classes, thresholds)) names.emplace_back(guess.label);
  return names;
}

Json PredictionWriter::marks(const Prediction& prediction) const {
  Json marks{{"unfamiliar", prediction.unfamiliarity ? Json(*prediction.unfamiliarity > 1) : Json()}};
  if (!min_confidence) return marks;
  marks["unsure"] = nullptr;
  if (prediction.probabilities.empty()) return marks;
  // With several labels, each is a question of its own, and the least certain counts.
  double confidence = is_multi_label() ? 1 : std::ranges::max(prediction.probabilities);
  for (size_t label = 0; label < thresholds.size(); ++label) {
    const double probability = prediction.probabilities[label];
    confidence = std::min(confidence, probability >= thresholds[label] ? probability : 1 - probability);
  }
  marks["unsure"] = confidence < *min_confidence;
  return marks;
}

std::string PredictionWriter::csv_header() const {
  std::string line = is_multi_label() ? "path,labels" : "path,label,probability";
  for (int64_t rank = 2; !is_multi_label() && rank <= top; ++rank)
    line += fmt::format(",label_{0},probability_{0}", rank);
  for (size_t label = 0; label < thresholds.size(); ++label)
    line += "," + csv_field("probability_" + classes[label]);
  return line + ",error,unfamiliar" + (min_confidence ? ",unsure" : "");
}

std::string PredictionWriter::as_csv(const std::string& path, const Prediction& prediction) const {
  std::vector<std::string> fields{csv_field(path)};
  if (is_multi_label()) {
    fields.push_back(csv_field(join(names_found(prediction), "|")));
    for (const double probability : prediction.probabilities)
      fields.push_back(fmt::format("{:.6f}", probability));
  } else {
    for (const auto& [label, probability] : best_guesses(prediction, classes, top))
      fields.insert(fields.end(), {csv_field(label), fmt::format("{:.6f}", probability)});
  }
  fields.resize(is_multi_label() ? 2 + classes.size() : 1 + 2 * top);
  fields.push_back(csv_field(prediction.fault));
  for (const Json& mark : marks(prediction)) fields.push_back(mark.is_null() ? "" : mark.dump());
  return join(fields, ",");
}

std::string PredictionWriter::as_json(const std::string& path, const Prediction& prediction,
                                      const std::optional<HeatMap>& heat_map) const {
  const std::vector<Guess> guesses = best_guesses(prediction, classes, top);
  Json fields{{"path", path}};
  if (guesses.empty()) {
    fields["error"] = prediction.fault;
  } else {
    fields[is_multi_label() ? "labels" : "label"] =
        is_multi_label() ? Json(names_found(prediction)) : Json(guesses[0].label);
    fields["probabilities"] = prediction.probabilities;
    fields.update(marks(prediction));
  }
  if (prediction.unfamiliarity) fields["unfamiliarity"] = *prediction.unfamiliarity;
  if (heat_map) {
    const Tensor& evidence = heat_map->evidence;
    fields["heatmap"] = heat_map->location;
    for (int64_t row = 0; row < evidence.shape()[0]; ++row) {
      const std::span<const float> values =
          evidence.values().subspan(row * evidence.shape()[1], evidence.shape()[1]);
      fields["evidence"].push_back(std::vector(values.begin(), values.end()));
    }
  }
  for (const auto& [label, probability] : guesses) {
    if (is_top_given) fields["top"].push_back({{"label", label}, {"probability", probability}});
  }
  return as_line(fields);
}

std::string PredictionWriter::as_text(const std::string& path, const Prediction& prediction) const {
  if (prediction.probabilities.empty()) return printable(prediction.fault);
  std::vector<std::string> parts;
  for (const auto& [label, probability] : is_multi_label() && !is_top_given
                                              ? found(prediction, classes, thresholds)
                                              : best_guesses(prediction, classes, top))
    parts.push_back(fmt::format("{} ({:.2f}%)", label, 100 * probability));
  std::string line = path + ": " + (parts.empty() ? "no label" : join(parts));
  const Json all = marks(prediction);
  for (const auto& [name, is_set] : all.items()) line += is_set == true ? " [" + name + "]" : "";
  return printable(line);
}

}  // namespace gradus
