#pragma once

#include <string_view>

// What the user reads. Each is written at once, so that a pipe or a log file is never behind.
namespace gradus {

/// On stdout.
void print_line(std::string_view line);

/// On stderr.
void print_remark(std::string_view line);
void print_warning(std::string_view text);
/// For a process whose warnings another one prints.
void silence_warnings();

/// Whether stderr is a terminal. Its last line can then show a status, until the next line is printed.
bool shows_status();
void show_status(std::string_view text);

}  // namespace gradus
