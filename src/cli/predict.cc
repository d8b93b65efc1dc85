#include <algorithm>

#include "base/environment.h"
#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "formats/csv.h"
#include "train/inference/label_scores.h"
#include "train/inference/prediction.h"
#include "train/report/heat_map.h"
#include "train/resolve/resolve.h"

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

/// Writes predictions as text, JSON or CSV.
struct PredictionWriter {
  bool is_multi_label() const { return !thresholds.empty(); }

  /// With several labels, those that reach their thresholds.
  std::vector<Guess> found(const Prediction& prediction) const {
    std::vector<Guess> guesses;
    for (const int32_t label : labels_found(prediction.probabilities, thresholds))
      guesses.push_back({classes[label], prediction.probabilities[label]});
    return guesses;
  }
  std::vector<std::string> names_found(const Prediction& prediction) const {
    std::vector<std::string> names;
    for (const Guess& guess : found(prediction)) names.emplace_back(guess.label);
    return names;
  }

  /// Its marks by name: whether it is unfamiliar, and with a least confidence whether it is unsure. A mark
  /// that cannot be told is null.
  Json marks(const Prediction& prediction) const {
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

  std::string csv_header() const {
    std::string line = is_multi_label() ? "path,labels" : "path,label,probability";
    for (int64_t rank = 2; !is_multi_label() && rank <= top; ++rank)
      line += fmt::format(",label_{0},probability_{0}", rank);
    for (size_t label = 0; label < thresholds.size(); ++label)
      line += "," + csv_field("probability_" + classes[label]);
    return line + ",error,unfamiliar" + (min_confidence ? ",unsure" : "");
  }

  std::string as_csv(const std::string& path, const Prediction& prediction) const {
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

  std::string as_json(const std::string& path, const Prediction& prediction,
                      const std::string& heat_map) const {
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
    if (const std::optional<Tensor>& evidence = prediction.evidence) {
      fields["heatmap"] = heat_map;
      for (int64_t row = 0; row < evidence->shape()[0]; ++row) {
        const std::span<const float> values =
            evidence->values().subspan(row * evidence->shape()[1], evidence->shape()[1]);
        fields["evidence"].push_back(std::vector(values.begin(), values.end()));
      }
    }
    for (const auto& [label, probability] : guesses) {
      if (is_top_given) fields["top"].push_back({{"label", label}, {"probability", probability}});
    }
    return fields.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  std::string as_text(const std::string& path, const Prediction& prediction) const {
    if (prediction.probabilities.empty()) return printable(prediction.fault);
    std::vector<std::string> parts;
    for (const auto& [label, probability] :
         is_multi_label() && !is_top_given ? found(prediction) : best_guesses(prediction, classes, top))
      parts.push_back(fmt::format("{} ({:.2f}%)", label, 100 * probability));
    std::string line = path + ": " + (parts.empty() ? "no label" : join(parts));
    const Json all = marks(prediction);
    for (const auto& [name, is_set] : all.items()) line += is_set == true ? " [" + name + "]" : "";
    return printable(line);
  }

  const std::vector<std::string>& classes;
  const std::vector<double>& thresholds;
  int64_t top;
  bool is_top_given;
  std::optional<double> min_confidence;
};

std::optional<double> take_min_confidence(Arguments& arguments) {
  const std::optional<std::string> given = arguments.take_value("min-confidence");
  if (!given) return std::nullopt;
  const bool is_percent = given->ends_with('%');
  const double share = parse_number(given->substr(0, given->size() - (is_percent ? 1 : 0))).value_or(-1) /
                       (is_percent ? 100 : 1);
  if (share >= 0 && share <= 1) return share;
  throw error("--min-confidence", "\"{}\" is not allowed", *given)
      .fix("give a probability such as 0.9, or 90%");
}

}  // namespace

void predict_command(Arguments& arguments) {
  const bool wants_json = arguments.take_switch("json");
  const bool wants_csv = arguments.take_switch("csv");
  if (wants_json && wants_csv)
    throw error("command line", "has both --json and --csv").fix("keep one of the two");
  const std::optional<int64_t> given_top = arguments.take_count("top");
  const std::optional<double> min_confidence = take_min_confidence(arguments);
  const std::optional<std::string> heat_map_folder = arguments.take_value("heatmaps");
  const std::string use = arguments.take_value("use").value_or(kDefaultUse);
  SavedModel model = open_model(arguments.expect_word("MODEL"), use);
  std::vector<std::string> paths{arguments.expect_word("PATH")};
  while (const std::optional<std::string> word = arguments.take_word()) paths.push_back(*word);
  Settings settings = take_settings(arguments, settings_of(model.file)).finish();
  Predictor predictor(std::move(model), std::move(settings));
  const PredictionWriter writer{predictor.classes(), predictor.thresholds(),
                                std::min(given_top.value_or(1), std::ssize(predictor.classes())),
                                given_top.has_value(), min_confidence};

  int64_t done = 0;
  int64_t unread = 0;
  const std::vector<std::string> pictures = pictures_in(paths);
  std::optional<HeatMapFolder> heat_maps;
  if (heat_map_folder) {
    heat_maps.emplace(expand_home(*heat_map_folder), predictor.config());
    predictor.map_evidence();
  }
  predictor.predict(pictures, [&](const Prediction& prediction) {
    const std::string& path = pictures[prediction.index];
    const std::string heat_map = heat_maps && prediction.evidence ? heat_maps->write(path, prediction) : "";
    if (wants_csv && done == 0) print_line(writer.csv_header());
    if (wants_json) {
      print_line(writer.as_json(path, prediction, heat_map));
    } else {
      print_line(wants_csv ? writer.as_csv(path, prediction) : writer.as_text(path, prediction));
    }
    check_stdout();
    ++done;
    unread += prediction.probabilities.empty() ? 1 : 0;
  });
  if (unread > 0) {
    throw error("predict", "{} of {} files could not be read; each has its line in the output", unread, done)
        .fix("repair them, or leave them out");
  }
}

}  // namespace gradus
