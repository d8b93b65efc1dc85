#include <algorithm>

#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "train/inference/label_scores.h"
#include "train/inference/prediction.h"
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

/// Spreadsheets run a field that starts with one of =+-@ as a formula, unless an apostrophe comes first.
std::string csv_field(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0 && !parse_number(text);
  std::string field = is_formula ? "'" : "";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field.find_first_of(",;\"\t\r\n") == std::string::npos ? field : '"' + field + '"';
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

  std::string csv_header() const {
    std::string line = is_multi_label() ? "path,labels" : "path,label,probability";
    for (int64_t rank = 2; !is_multi_label() && rank <= top; ++rank)
      line += fmt::format(",label_{0},probability_{0}", rank);
    for (size_t label = 0; label < thresholds.size(); ++label)
      line += "," + csv_field("probability_" + classes[label]);
    return line + ",error";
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
    return join(fields, ",") + "," + csv_field(prediction.fault);
  }

  std::string as_json(const std::string& path, const Prediction& prediction) const {
    const std::vector<Guess> guesses = best_guesses(prediction, classes, top);
    Json fields{{"path", path}};
    if (guesses.empty()) {
      fields["error"] = prediction.fault;
    } else {
      fields[is_multi_label() ? "labels" : "label"] =
          is_multi_label() ? Json(names_found(prediction)) : Json(guesses[0].label);
      fields["probabilities"] = prediction.probabilities;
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
    return printable(path + ": " + (parts.empty() ? "no label" : join(parts)));
  }

  const std::vector<std::string>& classes;
  const std::vector<double>& thresholds;
  int64_t top;
  bool is_top_given;
};

}  // namespace

void predict_command(Arguments& arguments) {
  const bool wants_json = arguments.take_switch("json");
  const bool wants_csv = arguments.take_switch("csv");
  if (wants_json && wants_csv)
    throw error("command line", "has both --json and --csv").fix("keep one of the two");
  const std::optional<int64_t> given_top = arguments.take_count("top");
  const std::string use = arguments.take_value("use").value_or(kDefaultUse);
  SavedModel model = open_model(arguments.expect_word("MODEL"), use);
  std::vector<std::string> paths{arguments.expect_word("PATH")};
  while (const std::optional<std::string> word = arguments.take_word()) paths.push_back(*word);
  Settings settings = take_settings(arguments, settings_of(model.file)).finish();
  Predictor predictor(std::move(model), std::move(settings));
  const PredictionWriter writer{predictor.classes(), predictor.thresholds(),
                                std::min(given_top.value_or(1), std::ssize(predictor.classes())),
                                given_top.has_value()};

  int64_t done = 0;
  int64_t unread = 0;
  const std::vector<std::string> pictures = pictures_in(paths);
  predictor.predict(pictures, [&](const Prediction& prediction) {
    const std::string& path = pictures[prediction.index];
    if (wants_csv && done == 0) print_line(writer.csv_header());
    if (wants_json) {
      print_line(writer.as_json(path, prediction));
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
