#include <array>
#include <chrono>
#include <cstdio>
#include <thread>

#include "base/signals.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "net/mpi/job.h"
#include "runtime/backend.h"
#include "settings/reference.h"

namespace gradus {
namespace {

struct Command {
  std::string_view name, usage, help;
  void (*run)(Arguments& arguments);
};

constexpr auto kCommands = std::to_array<Command>({
    {"train", "[DATA] [settings]", "Trains, evaluates and exports a model. The same command resumes its run.",
     train_command},
    {"search", "[DATA] [settings]",
     "Finds how wide each layer should be, and writes architecture.yaml for train's --model.architecture.",
     search_command},
    {"check", "[DATA] [settings] [--output FILE] [--json]",
     "Reads every file, plans the run, and draws a sheet of augmented samples. It trains nothing.",
     check_command},
    {"eval", "MODEL [DATA] [settings] [--use last|best|ema|averaged] [--json]",
     "Scores a run folder, a checkpoint or an export on validation images.", eval_command},
    {"predict", "MODEL PATH... [settings] [--use last|best|ema|averaged] [--top N] [--json | --csv]",
     "Names the class of each picture, in files or folders.", predict_command},
    {"average",
     "INPUT... [--last N | --best N] [--ignore REGEX]... [--output FILE] [--recompute-norm [--batches N] "
     "[settings]]",
     "Averages the weights of one run folder's checkpoints, or of files.", average_command},
    {"export",
     "MODEL [DATA] [settings] [--use last|best|ema|averaged] [--format onnx|safetensors] "
     "[--precision fp32|fp16|int8] [--output FILE]",
     "Writes a model for other programs. int8 is calibrated on the training data.", export_command},
    {"inspect", "FILE [--json]", "Checks a checkpoint, and lists its metadata and tensors.", inspect_command},
    {"bench", "[DATA] [settings] [--seconds S] [--profile] [--avx2] [--json]",
     "Times the step that train runs.", bench_command},
    {"models", "[NAME] [settings]", "Lists the models, or the layers of one with their parameters and FLOPs.",
     models_command},
    {"devices", "[settings]", "Lists the devices with their memory, or with what they lack.",
     devices_command},
    {"settings", "[--schema | --markdown]", "Lists the settings.", settings_command},
});

constexpr auto kSwitches = std::to_array<std::string_view>(
    {"help", "json", "csv", "profile", "avx2", "schema", "markdown", "recompute-norm"});

void print_overview() {
  fmt::println("gradus trains image classifiers.\n");
  for (const Command& command : kCommands)
    fmt::println("  gradus {} {}\n      {}", command.name, command.usage, command.help);
}

void print_help(const Command& command) {
  fmt::println("usage: gradus {} {}\n\n{}", command.name, command.usage, command.help);
  if (command.usage.find("[settings]") == std::string_view::npos) return;
  fmt::print(
      "\n{}--yaml_config FILE... reads UpStride's config files, and its options with them.\n"
      "--config FILE reads YAML or JSON, and may be repeated; these override it:\n\n{}",
      command.usage.find("[DATA]") == std::string_view::npos ? "" : "DATA sets data.source. ",
      settings_as_text());
}

void dispatch(const std::vector<std::string>& words) {
  if (words.empty())
    throw error("command line", "there is no command").fix("try `gradus train`, or `gradus --help`");
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") return print_overview();
  if (words[0] == "--version") return fmt::println("gradus {}", GRADUS_VERSION);
  const Command* command = find_named(kCommands, words[0]);
  if (command == nullptr) {
    throw error("command line", "\"{}\" is not a command", words[0])
        .fix("use one of " + join(names_of(kCommands)));
  }
  Arguments arguments({words.begin() + 1, words.end()}, kSwitches);
  arguments.take_switch("help") ? print_help(*command) : command->run(arguments);
}

int fail(int status, const char* message) {
  const Launch launch = Launch::from_environment();
  // Where all ranks meet the same fault, the leader has told of it and ended the others by then.
  if (launch.rank > 0) std::this_thread::sleep_for(std::chrono::seconds(3));
  const std::string who = launch.size == 1 ? "" : fmt::format("rank {} on {}: ", launch.rank, host_name());
  std::fprintf(stderr, "error: %s%s\n", who.c_str(), message);
  abort_job(status);
  return status;
}

}  // namespace
}  // namespace gradus

int main(int argc, char** argv) {
  gradus::exit_on_signals();
  try {
    gradus::dispatch({argv + 1, argv + argc});
    return std::fflush(stdout) == 0 ? 0 : gradus::fail(1, "stdout cannot be written");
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
