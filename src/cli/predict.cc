#include <algorithm>

#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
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

std::string csv_header(int64_t top) {
  std::string line = "path,label,probability";
  for (int64_t rank = 2; rank <= top; ++rank) line += fmt::format(",label_{0},probability_{0}", rank);
  return line + ",error";
}

std::string as_csv(const std::string& path, const Prediction& prediction, const std::vector<Guess>& guesses,
                   int64_t top) {
  std::string line = csv_field(path);
  for (const auto& [label, probability] : guesses)
    line += fmt::format(",{},{:.6f}", csv_field(label), probability);
  return line + std::string(2 * (top - guesses.size()) + 1, ',') + csv_field(prediction.fault);
}

std::string as_json(const std::string& path, const Prediction& prediction, const std::vector<Guess>& guesses,
                    bool lists_guesses) {
  Json fields{{"path", path}};
  if (guesses.empty()) {
    fields["error"] = prediction.fault;
  } else {
    fields["label"] = guesses[0].label;
    fields["probabilities"] = prediction.probabilities;
  }
  for (const auto& [label, probability] : guesses) {
    if (lists_guesses) fields["top"].push_back({{"label", label}, {"probability", probability}});
  }
  return fields.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string as_text(const std::string& path, const Prediction& prediction,
                    const std::vector<Guess>& guesses) {
  std::vector<std::string> parts;
  for (const auto& [label, probability] : guesses)
    parts.push_back(fmt::format("{} ({:.2f}%)", label, 100 * probability));
  return printable(guesses.empty() ? prediction.fault : path + ": " + join(parts));
}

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
  const std::vector<std::string>& classes = predictor.classes();
  const int64_t top = std::min(given_top.value_or(1), std::ssize(classes));

  int64_t done = 0;
  int64_t unread = 0;
  const std::vector<std::string> pictures = pictures_in(paths);
  predictor.predict(pictures, [&](const Prediction& prediction) {
    const std::string& path = pictures[prediction.index];
    const std::vector<Guess> guesses = best_guesses(prediction, classes, top);
    if (wants_csv && done == 0) print_line(csv_header(top));
    if (wants_json) {
      print_line(as_json(path, prediction, guesses, given_top.has_value()));
    } else {
      print_line(wants_csv ? as_csv(path, prediction, guesses, top) : as_text(path, prediction, guesses));
    }
    check_stdout();
    ++done;
    unread += guesses.empty() ? 1 : 0;
  });
  if (unread > 0) {
    throw error("predict", "{} of {} files could not be read; each has its line in the output", unread, done)
        .fix("repair them, or leave them out");
  }
}

}  // namespace gradus
