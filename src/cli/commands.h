#pragma once

#include "cli/arguments.h"
#include "settings/reader.h"

namespace gradus {

// One file each: parse, call the library, print.
void train_command(Arguments& arguments);
void bench_command(Arguments& arguments);
void models_command(Arguments& arguments);
void settings_command(Arguments& arguments);

/// Takes all that is left as `[DATA] [--config FILE]... [--key=value]...`, and prints any warnings.
SettingsReader take_settings(Arguments& arguments);

}  // namespace gradus
