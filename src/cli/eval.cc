#include "base/text.h"
#include "cli/commands.h"
#include "train/inference/evaluation.h"
#include "train/resolve/resolve.h"

namespace gradus {
namespace {

// The most classes for which the confusion matrix is given.
constexpr int32_t kWidestTable = 30;
constexpr int32_t kWidestJson = 2000;

std::string percent(std::optional<double> metric) {
  return metric ? fmt::format("{:.2f}", 100 * *metric) : "-";
}

/// "87.50  7 of 8  52.9 to 97.8", in columns.
std::string share_columns(int64_t part, int64_t whole) {
  const std::optional<Estimated> share = proportion(part, whole);
  return fmt::format("{:>9}  {:>16}  {:>14}", share ? percent(share->value) : "-",
                     fmt::format("{} of {}", part, whole), share ? share->interval_in_words() : "-");
}

std::vector<int64_t> confusion_row(const Scorecard& result, int32_t label) {
  std::vector<int64_t> row;
  for (int32_t predicted = 0; predicted < std::ssize(result.classes); ++predicted)
    row.push_back(result.confused(label, predicted));
  return row;
}

void print_scores_as_json(const Scorecard& result, const std::string& model, bool with_matrix) {
  Json fields{{"model", model},
              {"data", printable(result.data)},
              {"examples", result.examples},
              {"correct", result.correct},
              {"loss", result.loss}};
  add_estimate(fields, "accuracy", proportion(result.correct, result.examples));
  if (result.balanced_accuracy()) add_estimate(fields, "balanced_accuracy", result.balanced_accuracy());
  if (result.top5_accuracy()) add_estimate(fields, "top5_accuracy", result.top5_accuracy());
  if (!result.is_multi_label) {
    fields["mean_confidence"] = result.reliability.mean_confidence();
    fields["calibration_error"] = result.reliability.calibration_error();
    fields["temperature"] = result.temperature ? Json(*result.temperature) : Json();
  }
  if (const std::optional<double> precision = result.mean_average_precision())
    fields["mean_average_precision"] = *precision;
  fields["classes"] = result.classes_as_json();
  for (int32_t label = 0; with_matrix && label < std::ssize(result.classes); ++label)
    fields["confusion_matrix"].push_back(confusion_row(result, label));
  fields["notes"] = result.notes;
  fmt::println("{}", fields.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_scores(const Scorecard& result, const std::string& model, bool with_matrix) {
  fmt::println("model: {}\ndata: {}", model, printable(result.data));
  const std::optional<Estimated> top5 = result.top5_accuracy();
  fmt::println("examples: {}, loss: {:.4f}, {}{}", result.examples, result.loss, result.in_words(),
               top5 ? ", top-5: " + percent(top5->value) : "");
  fmt::println(
      "certainty: {}{}", result.certainty_in_words(),
      top5 ? fmt::format("; {} in the top 5, from {}", with_commas(result.in_top5), top5->interval_in_words())
           : "");
  if (!result.is_multi_label) {
    fmt::println(
        "confidence: {} on average, with an expected calibration error of {:.3f}; {}",
        percent(result.reliability.mean_confidence()), result.reliability.calibration_error(),
        result.temperature ? fmt::format("the temperature is {}", *result.temperature) : "not calibrated");
  }
  for (const std::string& note : result.notes) fmt::println("note: {}", printable(note));

  fmt::println("\nlabel  {0:>9}  {2:>16}  {3:>14}  {1:>9}  {2:>16}  {3:>14}  {4}class", "precision", "recall",
               "count", "95% interval",
               result.is_multi_label ? "    F1  average precision  threshold  " : "");
  for (int32_t label = 0; label < std::ssize(result.classes); ++label) {
    const Scorecard::Class& one = result.classes[label];
    fmt::print("{:5}  {}  {}  ", label, share_columns(one.correct, one.predicted),
               share_columns(one.correct, one.examples));
    if (result.is_multi_label)
      fmt::print("{:>6}  {:>17}  {:9.3f}  ", percent(one.f1()), percent(one.average_precision),
                 one.threshold);
    fmt::println("{}", printable(one.name));
  }
  if (!with_matrix) return;
  const size_t width = std::max<size_t>(2, std::to_string(result.examples).size());
  fmt::print("\nconfusion matrix: a row for each label, a column for each prediction\n     ");
  for (int32_t label = 0; label < std::ssize(result.classes); ++label) fmt::print(" {:{}}", label, width);
  for (int32_t label = 0; label < std::ssize(result.classes); ++label) {
    fmt::print("\n{:5}", label);
    for (const int64_t count : confusion_row(result, label)) fmt::print(" {:{}}", count, width);
  }
  fmt::println("");
}

void print(Scorecard result, const SavedModel& model, bool as_json) {
  const int32_t widest = as_json ? kWidestJson : kWidestTable;
  const bool with_matrix = !result.is_multi_label && std::ssize(result.classes) <= widest;
  if (!with_matrix && !result.is_multi_label) {
    result.notes.push_back(
        fmt::format("the confusion matrix is given for up to {} classes, and with --json {}", kWidestTable,
                    with_commas(kWidestJson)));
  }
  (as_json ? print_scores_as_json : print_scores)(result, printable(model.file.path().string()), with_matrix);
}

}  // namespace

void eval_command(Arguments& arguments) {
  const bool as_json = arguments.take_switch("json");
  const std::string use = arguments.take_value("use").value_or(kDefaultUse);
  SavedModel model = open_model(arguments.expect_word("MODEL"), use);
  const Settings settings = take_settings(arguments, settings_of(model.file)).finish();
  on_all_ranks(settings, [&](const Ranks& ranks) {
    Scorecard result = evaluate(model, settings, ranks);
    if (ranks.leads()) print(std::move(result), model, as_json);
  });
}

}  // namespace gradus
