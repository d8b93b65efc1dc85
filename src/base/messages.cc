#include "base/messages.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "base/error.h"
#include "base/host.h"
#include "base/signals.h"
#include "base/text.h"

namespace gradus {
namespace {

bool warns = true;
bool may_lose_reader = false;
int stdout_failure = 0;  // An errno.

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// Returns the errno of a failure, or 0.
int write_to(FILE* file, std::string_view text) {
  // A pipe that nobody reads must not keep a run from saving itself.
  for (pollfd ready{fileno(file), POLLOUT}; poll(&ready, 1, 100) <= 0;) {
    if (stop_requested()) return 0;
  }
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0 ? 0 : errno;
}

void print(Stream stream, std::string_view line) {
  show_status("");
  const std::string text = std::string(line) + "\n";
  if (Host* host = Host::current()) return host->write(stream, text);
  const int failure = write_to(stream == Stream::results ? stdout : stderr, text);
  if (stream == Stream::results && failure != 0) stdout_failure = failure;
}

}  // namespace

void print_line(std::string_view line) { print(Stream::results, line); }
void check_stdout() {
  if (std::fflush(stdout) != 0) stdout_failure = errno;
  if (stdout_failure == 0 ? std::ferror(stdout) == 0 : stdout_failure == EPIPE && may_lose_reader) return;
  throw std::runtime_error(fmt::format(
      "stdout cannot be written, so the output is incomplete: {}\n  fix: make room, or send it elsewhere",
      std::generic_category().message(stdout_failure == 0 ? EIO : stdout_failure)));
}

void outlive_stdout_reader() {
  std::signal(SIGPIPE, SIG_IGN);
  may_lose_reader = true;
}

void print_remark(std::string_view line) { print(Stream::remarks, printable(line)); }

void print_warning(const Warning& warning) {
  if (warns) print_remark(fmt::format("warning: {}; fix: {}", warning.cause, warning.fix));
}

void silence_warnings() { warns = false; }

bool shows_status() { return isatty(STDERR_FILENO) == 1; }

void show_status(std::string_view text) {  // A line that wrapped could not be cleared.
  if (shows_status()) write_to(stderr, "\r\x1b[K" + std::string(text.substr(0, terminal_width() - 1)));
}

}  // namespace gradus
