#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "formats/json_line.h"
#include "train/comparison.h"
#include "train/inference/proportion.h"

namespace gradus {
namespace {

using Cells = std::vector<std::string>;

void print_comparison_as_json(const Comparison& comparison) {
  Json list = Json::array();
  for (const ComparedRun& run : comparison.runs) {
    const std::optional<Estimated> accuracy = proportion(run.result.correct, run.result.examples);
    Json fields{{"run", run.folder},
                {"finished", run.is_finished},
                {"examples", run.result.examples},
                {"correct", run.result.correct},
                {"accuracy", accuracy ? Json(accuracy->value) : Json()},
                {"accuracy_interval", accuracy ? Json{accuracy->low, accuracy->high} : Json()},
                {"seconds", run.seconds ? Json(*run.seconds) : Json()},
                {"model_bytes", run.model_bytes ? Json(*run.model_bytes) : Json()},
                {"settings", run.settings}};
    if (const std::optional<double> precision = run.result.mean_average_precision)
      fields["mean_average_precision"] = *precision;
    if (run.result.is_augmented) fields["test_augmentation"] = true;
    list.push_back(fields);
  }
  fmt::println("{}", as_line(list));
}

Cells cells_of(const ComparedRun& run) {
  const RunResult& result = run.result;
  const std::optional<Estimated> accuracy = proportion(result.correct, result.examples);
  Cells settings;
  for (const auto& [name, value] : run.settings.items()) {
    const std::string text = value.is_string() ? value.get<std::string>() : to_flow_yaml(value);
    if (!value.is_null())
      settings.push_back(fmt::format("{}={:.48}{}", name, text, text.size() > 48 ? "..." : ""));
  }
  return {
      run.folder + (run.is_finished ? "" : " (unfinished)"),
      result.mean_average_precision ? fmt::format("{:.2f}", 100 * *result.mean_average_precision) : "",
      accuracy ? fmt::format("{:.2f}", 100 * accuracy->value) : "-",
      accuracy ? accuracy->interval_in_words() : "-",
      accuracy ? fmt::format("{} of {}{}", with_commas(result.correct), with_commas(result.examples),
                             std::string(result.is_cross_validated ? ", cross-validated" : "") +
                                 (result.is_augmented ? ", with test-time augmentation" : ""))
               : "-",
      run.seconds ? rough_duration(*run.seconds) : "-",
      run.model_bytes ? fmt::format("{:.1f} MiB", static_cast<double>(*run.model_bytes) / (1 << 20)) : "-",
      join(settings, " ")};
}

void print_comparison(const Comparison& comparison) {
  const bool has_precision = std::ranges::any_of(
      comparison.runs, [](const ComparedRun& run) { return run.result.mean_average_precision.has_value(); });
  std::vector<Cells> rows{{"run", has_precision ? "mean average precision" : "", "accuracy", "95% interval",
                           "right", "time", "size", "settings that differ"}};
  std::ranges::transform(comparison.runs, std::back_inserter(rows), cells_of);
  std::vector<size_t> widths(rows[0].size());
  for (Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], (row[i] = printable(row[i])).size());
  }
  for (const Cells& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += widths[i] == 0 ? "" : fmt::format("{:<{}}  ", row[i], widths[i]);
    fmt::println("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
  if (!comparison.has_same_data)
    fmt::println(
        "note: the runs differ in their data or its splits; for a fair comparison, give each the same DATA "
        "in `gradus eval`");
}

}  // namespace

void compare_command(Arguments& arguments) {
  const bool as_json = arguments.take_switch("json");
  std::vector<std::string> folders{arguments.expect_word("RUN")};
  while (const std::optional<std::string> word = arguments.take_word()) folders.push_back(*word);
  arguments.expect_end();
  (as_json ? print_comparison_as_json : print_comparison)(compare_runs(folders));
}

}  // namespace gradus
