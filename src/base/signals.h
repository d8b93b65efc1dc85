#pragma once

#include <exception>

// SIGINT, SIGTERM and SIGHUP end the process with the status 128 + the signal: at once, unless it has work to
// save.
namespace gradus {

/// Also turns the signal for a file that outgrows its limit into a write that fails.
void exit_on_signals();

/// While one lives, a signal is only noted, for the work to stop where it can.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();
};

/// By a signal, or by the Host.
bool stop_requested();
/// The signal that has come, or 0.
int stop_signal();
/// Notes a signal that another process got.
void request_stop(int signal);

/// Throws Stopped as soon as a stop is requested.
void sleep_unless_stopped(double seconds);

/// Thrown once the work has stopped for a signal.
class Stopped : public std::exception {
 public:
  static int exit_status();
  const char* what() const noexcept override { return "stopped by a signal"; }
};

}  // namespace gradus
