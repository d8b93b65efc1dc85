#include "base/text.h"
#include "cli/commands.h"
#include "formats/json_line.h"
#include "train/inference/evaluation.h"
#include "train/resolve/resolve.h"

namespace gradus {
namespace {

/// The most classes for which the confusion matrix is printed as text.
constexpr int32_t kWidestTable = 30;

std::string percent(std::optional<double> metric) {
  return metric ? fmt::format("{:.2f}", 100 * *metric) : "-";
}

/// "87.50  7 of 8  52.9 to 97.8", in columns.
std::string share_columns(int64_t part, int64_t whole) {
  const std::optional<Estimated> share = proportion(part, whole);
  return fmt::format("{:>9}  {:>16}  {:>14}", share ? percent(share->value) : "-",
                     fmt::format("{} of {}", part, whole), share ? share->interval_in_words() : "-");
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
    for (const int64_t count : result.confusion_row(label)) fmt::print(" {:{}}", count, width);
  }
  fmt::println("");
}

void print(Scorecard result, const SavedModel& model, bool as_json) {
  const std::string path = printable(model.file.path().string());
  if (as_json) return fmt::println("{}", as_line(scores_as_json(result, path)));
  const bool with_matrix = !result.is_multi_label && std::ssize(result.classes) <= kWidestTable;
  if (!with_matrix && !result.is_multi_label) {
    result.notes.push_back(
        fmt::format("the confusion matrix is given for up to {} classes, and with --json {}", kWidestTable,
                    with_commas(kWidestJsonMatrix)));
  }
  print_scores(result, path, with_matrix);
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
