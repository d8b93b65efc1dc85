#include "base/signals.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/host.h"
#include "base/stopwatch.h"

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
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) std::signal(SIGHUP, on_signal);  // nohup ignores it.
  std::signal(SIGXFSZ, SIG_IGN);
}

DeferredSignals::DeferredSignals() { ++deferrals; }
DeferredSignals::~DeferredSignals() { --deferrals; }

bool stop_requested() {
  return received != 0 || (Host::current() != nullptr && Host::current()->wants_stop());
}
int stop_signal() { return received; }
void request_stop(int signal) { received = signal; }
void sleep_unless_stopped(double seconds) {
  constexpr std::chrono::milliseconds kNap(20);
  for (const Stopwatch watch; watch.seconds() < seconds; std::this_thread::sleep_for(kNap)) {
    if (stop_requested()) throw Stopped();
  }
}

int Stopped::exit_status() { return 128 + received; }

}  // namespace gradus
