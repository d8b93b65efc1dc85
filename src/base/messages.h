#pragma once

#include <string>
#include <string_view>

// What the user reads. Each is written at once, so that a pipe or a log file is never behind.
namespace gradus {

/// On stdout. A failure is kept for check_stdout, so that a full log does not cost a run.
void print_line(std::string_view line);
/// Throws if any output on stdout has been lost.
void check_stdout();
/// For a run, whose results are files: a reader that goes away, such as `head`, is then no failure.
void outlive_stdout_reader();

/// On stderr.
void print_remark(std::string_view line);
/// What may be a mistake, and what to do about it. The work goes on.
struct Warning {
  std::string cause, fix;
};
/// On one line, as "warning: cause; fix: advice".
void print_warning(const Warning& warning);
inline void print_warning(std::string cause, std::string fix) {
  print_warning({std::move(cause), std::move(fix)});
}
/// For a process whose warnings another one prints.
void silence_warnings();

/// Whether stderr is a terminal. Its last line can then show a status, until the next line is printed.
bool shows_status();
void show_status(std::string_view text);

}  // namespace gradus
