#pragma once

#include <ctime>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "net/mpi/library.h"

namespace gradus {

/// Ends the job when a rank hangs, and names that rank.
///
/// A rank sends a beat whenever its main thread has run since the last one. So a rank that downloads or
/// exports for an hour is alive, and one that is stopped, cut off or stuck in a read is not. Rank 0 listens
/// to all the others, and they listen to it.
class Heartbeat {
 public:
  /// On the main thread. `hosts` has the host of each rank.
  Heartbeat(const MpiLibrary& mpi, int rank, std::vector<std::string> hosts, double timeout_seconds);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat() { done_.set_value(); }

 private:
  struct Peer {
    int rank = 0;
    double silent_seconds = 0;
  };

  void run(const std::future<void>& done);
  void exchange_beats(bool has_run);
  [[noreturn]] void give_up(const Peer& peer, double limit) const;

  const MpiLibrary& mpi_;
  int rank_;
  std::vector<std::string> hosts_;
  double timeout_seconds_;
  clockid_t main_clock_{};
  std::vector<Peer> peers_;
  bool is_stopping_ = false;  // Whether any rank has got a signal.
  std::promise<void> done_;
  std::jthread thread_;
};

}  // namespace gradus
