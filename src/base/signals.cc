#include "base/signals.h"

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/host.h"

namespace gradus {
namespace {

std::atomic<int> deferrals = 0;
std::atomic<int> received = 0;

/// A second signal does not cut a save short: launchers such as `timeout` send each one twice.
void on_signal(int number) {
  received = number;
  if (deferrals == 0) std::_Exit(128 + number);
}

}  // namespace

void exit_on_signals() {
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
  std::signal(SIGXFSZ, SIG_IGN);
}

DeferredSignals::DeferredSignals() { ++deferrals; }
DeferredSignals::~DeferredSignals() { --deferrals; }

bool stop_requested() {
  return received != 0 || (Host::current() != nullptr && Host::current()->wants_stop());
}
int stop_signal() { return received; }
void request_stop(int signal) { received = signal; }
int Stopped::exit_status() { return 128 + received; }

}  // namespace gradus
