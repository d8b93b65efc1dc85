#include "base/messages.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/host.h"
#include "base/signals.h"
#include "base/text.h"

namespace gradus {
namespace {

bool warns = true;

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void write_to(FILE* file, std::string_view text) {
  // A pipe that nobody reads must not keep a run from saving itself.
  for (pollfd ready{fileno(file), POLLOUT}; poll(&ready, 1, 100) <= 0;) {
    if (stop_requested()) return;
  }
  std::fwrite(text.data(), 1, text.size(), file);
  std::fflush(file);
}

void print(Stream stream, std::string_view line) {
  show_status("");
  const std::string text = std::string(line) + "\n";
  if (Host* host = Host::current()) return host->write(stream, text);
  write_to(stream == Stream::results ? stdout : stderr, text);
}

}  // namespace

void print_line(std::string_view line) { print(Stream::results, line); }
void print_remark(std::string_view line) { print(Stream::remarks, printable(line)); }

void print_warning(std::string_view text) {
  if (warns) print_remark("warning: " + std::string(text));
}

void silence_warnings() { warns = false; }

bool shows_status() { return isatty(STDERR_FILENO) == 1; }

void show_status(std::string_view text) {  // A line that wrapped could not be cleared.
  if (shows_status()) write_to(stderr, "\r\x1b[K" + std::string(text.substr(0, terminal_width() - 1)));
}

}  // namespace gradus
