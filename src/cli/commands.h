#pragma once

#include "cli/arguments.h"
#include "net/mpi/launch.h"
#include "settings/reader.h"
#include "train/ranks/ranks.h"

namespace gradus {

struct CommandOption {
  std::string_view name;
  std::string_view value;  ///< A placeholder such as N, choices joined by |, or nothing for a switch.
  std::string_view help;
};

struct Command {
  /// Whether it takes settings: any of them, or in effect only those of the device.
  enum class Takes : uint8_t { no_settings, run_settings, device_settings };

  std::string_view name, words, summary;
  void (*run)(Arguments& arguments);
  std::vector<CommandOption> options;
  Takes takes = Takes::no_settings;
  std::string_view remark;
};

std::span<const Command> commands();
/// The options that never take a value.
std::span<const std::string_view> switches();
void print_overview();
void print_help(const Command& command);

// Each parses, calls the library and prints.
void train_command(Arguments& arguments);
void search_command(Arguments& arguments);
void check_command(Arguments& arguments);
void eval_command(Arguments& arguments);
void predict_command(Arguments& arguments);
void serve_command(Arguments& arguments);
void embed_command(Arguments& arguments);
void compare_command(Arguments& arguments);
void average_command(Arguments& arguments);
void export_command(Arguments& arguments);
void inspect_command(Arguments& arguments);
void bench_command(Arguments& arguments);
void models_command(Arguments& arguments);
void devices_command(Arguments& arguments);
void settings_command(Arguments& arguments);
void completion_command(Arguments& arguments);

/// What the last word may become, after the others. Nothing where a file's name is as likely.
void print_completions(const std::vector<std::string>& words);

std::string_view version();
void print_version();

/// Reads the words after the command, in the dialect of the config files that they name.
Arguments parse_arguments(std::span<const std::string> words);
/// Takes all that is left as `[DATA] [--config FILE]... [--key=value]...`, on top of what the reader
/// holds, and prints any warnings.
SettingsReader take_settings(Arguments& arguments, SettingsReader reader = {});

/// What a launcher has started, unless the settings say to train alone.
Launch launch_of(const Settings& settings);

/// Does the work together with a launcher's other processes, or else alone. If it fails, the caller must end
/// the job.
void on_all_ranks(const Settings& settings, const std::function<void(const Ranks&)>& work);

}  // namespace gradus
