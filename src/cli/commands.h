#pragma once

#include "cli/arguments.h"
#include "settings/reader.h"

namespace gradus {

// Each parses, calls the library and prints.
void train_command(Arguments& arguments);
void search_command(Arguments& arguments);
void check_command(Arguments& arguments);
void eval_command(Arguments& arguments);
void predict_command(Arguments& arguments);
void average_command(Arguments& arguments);
void export_command(Arguments& arguments);
void inspect_command(Arguments& arguments);
void bench_command(Arguments& arguments);
void models_command(Arguments& arguments);
void settings_command(Arguments& arguments);

/// Takes all that is left as `[DATA] [--config FILE]... [--key=value]...`, on top of what the reader
/// holds, and prints any warnings.
SettingsReader take_settings(Arguments& arguments, SettingsReader reader = {});

}  // namespace gradus
