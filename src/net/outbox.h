#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>

namespace gradus {

/// Makes calls in order on a thread of its own, so that whoever posts them never waits for a network.
class Outbox {
 public:
  /// `on_failure` is told, on that thread, of what a call throws.
  explicit Outbox(std::function<void(std::string_view)> on_failure);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  /// Gives the calls that are left a second.
  ~Outbox();

  void post(std::function<void()> call);
  /// Waits at most so long, and then drops the calls that have not begun. Returns how many those are.
  int64_t drain(double seconds);
  /// Until all calls are done, or a signal asks to stop.
  void wait();
  /// Whether the call under way should give up.
  bool is_closing() const { return is_closing_; }

 private:
  void serve();
  bool is_idle() const { return calls_.empty() && !is_busy_; }

  std::function<void(std::string_view)> on_failure_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> calls_;
  bool is_busy_ = false;
  std::atomic<bool> is_closing_ = false;
  std::thread thread_;
};

}  // namespace gradus
