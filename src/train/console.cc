#include "train/console.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "base/signals.h"
#include "base/text.h"

namespace gradus {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

bool warns = true;

std::string as_clock(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void write_to(FILE* stream, std::string_view text) {
  // A pipe that nobody reads must not keep a run from saving itself.
  for (pollfd ready{fileno(stream), POLLOUT}; poll(&ready, 1, 100) <= 0;) {
    if (stop_requested()) return;
  }
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

}  // namespace

void print_line(std::string_view line) {
  static const bool kMayHaveBar = isatty(STDERR_FILENO) == 1;
  if (kMayHaveBar) write_to(stderr, kClearLine);
  write_to(stdout, std::string(line) + "\n");
}

void silence_warnings() { warns = false; }

void print_warning(std::string_view text) {
  if (!warns) return;
  write_to(stderr,
           fmt::format("{}warning: {}\n", isatty(STDERR_FILENO) == 1 ? kClearLine : "", printable(text)));
}

Console::Console(int64_t steps_done, int64_t steps)
    : first_step_(steps_done), steps_(steps), on_terminal_(isatty(STDERR_FILENO) == 1) {}

Console::~Console() {
  if (on_terminal_) write_to(stderr, kClearLine);
}

void Console::on_step(const Position& at, const StepResult& /*result*/) {
  const int64_t step = at.step + 1;
  examples_ += at.count;
  const double seconds = watch_.seconds();
  if (!on_terminal_ || seconds < next_drawing_) return;
  next_drawing_ = seconds + 0.1;
  const double done = static_cast<double>(step) / static_cast<double>(steps_);
  bar_ = fmt::format(
      "[{:<20}] step {}/{}, {} images/s, {} left", std::string(static_cast<size_t>(20 * done), '='), step,
      steps_, with_commas(std::llround(static_cast<double>(examples_) / seconds)),
      as_clock(seconds * static_cast<double>(steps_ - step) / static_cast<double>(step - first_step_)));
  show(bar_);
}

void Console::on_report(const Report& report) {
  const bool is_step = report.kind == Report::Kind::step;
  if (!is_step && !report.pass.empty()) return;  // A search has lines of its own.
  print_line(fmt::format("{} {}: {}, loss: {:.4f}, accuracy: {:.2f}",
                         report.kind == Report::Kind::eval ? "eval" : "train", is_step ? "steps" : "epoch",
                         is_step ? report.step : report.epoch, report.loss, 100 * report.accuracy));
  show(bar_);
}

void Console::show(const std::string& bar) const {  // A bar that wrapped could not be cleared.
  if (on_terminal_) write_to(stderr, std::string(kClearLine) + bar.substr(0, terminal_width() - 1));
}

}  // namespace gradus
