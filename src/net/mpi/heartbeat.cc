#include "net/mpi/heartbeat.h"

#include <fmt/format.h>
#include <pthread.h>

#include <cstdlib>
#include <utility>

#include "base/signals.h"

namespace gradus {
namespace {

/// A beat is an empty message, whose tag says all.
enum Tag : uint8_t { running, stopping };

/// Whoever has sent a signal does not wait for minutes.
constexpr double kTimeoutAfterSignal = 15;

}  // namespace

Heartbeat::Heartbeat(const MpiLibrary& mpi, int rank, std::vector<std::string> hosts, double timeout_seconds)
    : mpi_(mpi), rank_(rank), hosts_(std::move(hosts)), timeout_seconds_(timeout_seconds) {
  pthread_getcpuclockid(pthread_self(), &main_clock_);
  for (int other = 0; other < std::ssize(hosts_); ++other) {
    if ((other == 0) != (rank == 0)) peers_.push_back({other});
  }
  thread_ = std::jthread([this, done = done_.get_future()] { run(done); });
}

void Heartbeat::run(const std::future<void>& done) {
  // Silence is counted in periods and not by the clock, so that suspending the whole job blames nobody.
  const std::chrono::duration<double> period(std::min(1.0, timeout_seconds_ / 8));
  for (timespec before{}; done.wait_for(period) == std::future_status::timeout;) {
    timespec now{};
    clock_gettime(main_clock_, &now);
    is_stopping_ |= stop_signal() != 0;
    for (Peer& peer : peers_) peer.silent_seconds += period.count();
    if (const std::unique_lock lock(mpi_.mutex, period); lock)
      exchange_beats(now.tv_sec != before.tv_sec || now.tv_nsec != before.tv_nsec);
    before = now;
    const double limit = is_stopping_ ? std::min(timeout_seconds_, kTimeoutAfterSignal) : timeout_seconds_;
    for (const Peer& peer : peers_) {
      if (peer.silent_seconds > limit) give_up(peer, limit);
    }
  }
}

void Heartbeat::exchange_beats(bool has_run) {
  for (Peer& peer : peers_) {
    if (has_run) {
      MpiLibrary::Handle request = nullptr;
      mpi_.start_send(nullptr, 0, mpi_.byte_type, peer.rank, is_stopping_ ? stopping : running, mpi_.world,
                      &request);
      mpi_.free_request(&request);
    }
    for (const Tag tag : {running, stopping}) {
      for (int has_come = 0; mpi_.probe(peer.rank, tag, mpi_.world, &has_come, nullptr), has_come != 0;) {
        mpi_.receive(nullptr, 0, mpi_.byte_type, peer.rank, tag, mpi_.world, nullptr);
        peer.silent_seconds = 0;
        is_stopping_ |= tag == stopping;
      }
    }
  }
}

void Heartbeat::give_up(const Peer& peer, double limit) const {
  fmt::println(
      stderr,
      "error: rank {} on {}: rank {} on {} hangs: it has not run for {:g} s\n  fix: check that host and "
      "its disks, or raise mpi.timeout_seconds; the same command resumes from the last checkpoint",
      rank_, hosts_[rank_], peer.rank, hosts_[peer.rank], limit);
  const std::unique_lock lock(mpi_.mutex, std::chrono::seconds(1));
  mpi_.end_job(1);
  std::_Exit(1);
}

}  // namespace gradus
