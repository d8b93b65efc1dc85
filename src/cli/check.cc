#include "train/check.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"

namespace gradus {
namespace {

constexpr int64_t kMaxDuplicatesShown = 20;

void print_json(const Checkup& result) {
  const Json none = Json::array();
  Json fields{{"classes", none},
              {"train_examples", result.train_examples},
              {"val_examples", result.val_examples},
              {"train_counts", none},
              {"val_counts", none},
              {"bad_files", none},
              {"bad_file_errors", none},
              {"duplicates", none},
              {"notes", result.notes},
              {"parameters", result.parameters},
              {"peak_memory_bytes", result.peak_memory_bytes},
              {"estimated_seconds", result.computing_seconds + result.loading_seconds}};
  for (const auto& [name, train, val] : result.classes) {
    fields["classes"].push_back(name);
    fields["train_counts"].push_back(train);
    fields["val_counts"].push_back(val);
  }
  for (const auto& [place, fault] : result.bad_files) {
    fields["bad_files"].push_back(place);
    fields["bad_file_errors"].push_back(fault);
  }
  for (const auto& [train, val] : result.duplicates)
    fields["duplicates"].push_back({{"train", train}, {"val", val}});
  fmt::println("{}", fields.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_text(const Checkup& result) {
  for (const std::string& line : result.summary) fmt::println("{}", line);
  const double seconds = result.computing_seconds + result.loading_seconds;
  fmt::println("time:       about {}, of which loading takes {:.0f}%", rough_duration(seconds),
               100 * result.loading_seconds / seconds);

  fmt::println("\nlabel  training  validation  class");
  for (int64_t label = 0; const auto& [name, train, val] : result.classes)
    fmt::println("{:5}  {:8}  {:10}  {}", label++, train, val, printable(name));

  const int64_t duplicates = std::ssize(result.duplicates);
  fmt::println("\nvalidation pictures that are also trained on: {}", with_commas(duplicates));
  for (const auto& [train, val] :
       std::span(result.duplicates).first(std::min(duplicates, kMaxDuplicatesShown)))
    fmt::println("  {} looks the same as {}", printable(val), printable(train));
  if (duplicates > kMaxDuplicatesShown) fmt::println("  and more, which --json lists");
  fmt::println("bad files: {}", with_commas(std::ssize(result.bad_files)));
  for (const Checkup::BadFile& file : result.bad_files) fmt::println("  {}", printable(file.fault));
}

}  // namespace

void check_command(Arguments& arguments) {
  const bool as_json = arguments.take_switch("json");
  const std::optional<std::string> given_output = arguments.take_value("output");
  const std::string output = expand_home(given_output.value_or("gradus-samples.png"));
  if (!lower_case(output).ends_with(".png"))
    throw error("--output", "\"{}\" is not the name of a PNG file", output).fix("end it in .png");
  if (const fs::path folder = fs::path(output).parent_path(); !folder.empty() && !is_folder(folder))
    throw error("--output", "there is no folder \"{}\"", folder.string()).fix("make it, or name another");
  SettingsReader reader = take_settings(arguments);
  Settings settings = reader.finish();
  const Checkup result = check(std::move(settings), reader.notes());

  (as_json ? print_json : print_text)(result);
  check_stdout();
  if (!result.sheet.empty()) {
    try {
      write_file(output, result.sheet);
      if (!as_json) print_line("samples: " + printable(output));
    } catch (const std::runtime_error& failure) {
      if (given_output) throw;
      print_warning(
          fmt::format("{}; for the sheet of samples, name another place with --output", failure.what()));
    }
  }
  if (result.bad_files.empty()) return;
  throw error("check", "{} of {} files cannot be read", with_commas(std::ssize(result.bad_files)),
              with_commas(result.train_examples + result.val_examples))
      .fix("remove or replace them");
}

}  // namespace gradus
