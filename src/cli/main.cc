#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <thread>

#include "base/messages.h"
#include "base/signals.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "net/mpi/job.h"
#include "runtime/backend.h"
#include "settings/keys.h"

namespace gradus {
namespace {

/// What is not an option of the command is read as a setting, whose error would not know of the options.
void refuse_misspelt_options(const Command& command, const Arguments& arguments) {
  std::vector<std::string> own;
  for (const CommandOption& option : command.options) own.push_back(fmt::format("--{}", option.name));
  for (const Arguments::Option& option : arguments.options()) {
    const std::string given = "--" + option.name;
    const std::string suggestion = did_you_mean(option.name, names_of(command.options));
    if (suggestion.empty() || find_named(command.options, option.name) != nullptr ||
        is_section(option.name) || find_setting(in_full(option.name, "")) != nullptr)
      continue;
    throw error("command line", "\"{:.80}\" is not an option", printable(given))
        .fix(fmt::format("{}`gradus {} --help` lists them", did_you_mean(given, own), command.name));
  }
}

void dispatch(const std::vector<std::string>& words) {
  if (words.empty())
    throw error("command line", "there is no command").fix("try `gradus train`, or `gradus --help`");
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") return print_overview();
  if (words[0] == "--version") return print_version();
  const Command* command = find_named(commands(), words[0]);
  if (command == nullptr) {
    throw error("command line", "\"{}\" is not a command", words[0])
        .fix(did_you_mean(words[0], names_of(commands())) + "`gradus --help` lists them");
  }
  if (words.size() > 1 && words[0] == "completion" && words[1] == "--")
    return print_completions({words.begin() + 2, words.end()});
  Arguments arguments = parse_arguments({words.begin() + 1, words.end()});
  if (!arguments.takes_lists()) refuse_misspelt_options(*command, arguments);
  arguments.take_switch("help") ? print_help(*command) : command->run(arguments);
}

/// Opens /dev/null on closed standard streams. Otherwise the next file opened would get that descriptor, and
/// our output.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // Writing to it still fails.
  }
}

int fail(int status, const char* message) {
  const Launch launch = Launch::from_environment();
  // Other ranks wait, so that an error common to all is printed only by rank 0, which then aborts the job.
  if (launch.rank > 0) std::this_thread::sleep_for(std::chrono::seconds(3));
  const std::string who = launch.size == 1 ? "" : fmt::format("rank {} on {}: ", launch.rank, host_name());
  std::fprintf(stderr, "error: %s%s\n", who.c_str(), message);
  abort_job(status);
  return status;
}

}  // namespace
}  // namespace gradus

int main(int argc, char** argv) {
  gradus::occupy_closed_streams();
  gradus::exit_on_signals();
  try {
    gradus::dispatch({argv + 1, argv + argc});
    gradus::check_stdout();
    return 0;
  } catch (const gradus::Error& mistake) {
    return gradus::fail(2, mistake.what());
  } catch (const gradus::Stopped&) {
    return gradus::Stopped::exit_status();
  } catch (const gradus::DeviceMemoryError& lack) {
    const std::string text = lack.what();
    const bool has_fix = text.find('\n') != std::string::npos;
    return gradus::fail(1,
                        (has_fix ? text : text + "\n  fix: lower batch_size, or use --device=cpu").c_str());
  } catch (const std::bad_alloc&) {
    return gradus::fail(
        1, "out of memory\n  fix: lower batch_size, and raise gradient_accumulation_steps to match");
  } catch (const std::exception& failure) {
    return gradus::fail(1, failure.what());
  }
}
