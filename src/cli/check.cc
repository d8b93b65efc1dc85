#include "train/check.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "formats/json_line.h"

namespace gradus {
namespace {

constexpr int64_t kMaxDuplicatesShown = 20;

void print_json(const Checkup& result) { fmt::println("{}", as_line(checkup_as_json(result))); }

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
      print_warning(std::string(split_lines(failure.what()).front()),
                    "for the sheet of samples, name another place with --output");
    }
  }
  if (result.bad_files.empty()) return;
  throw error("check", "{} of {} files cannot be read", with_commas(std::ssize(result.bad_files)),
              with_commas(result.train_examples + result.val_examples))
      .fix("remove or replace them");
}

}  // namespace gradus
