#include "net/outbox.h"

#include <chrono>
#include <limits>
#include <utility>

#include "base/signals.h"
#include "base/stopwatch.h"

namespace gradus {

Outbox::Outbox(std::function<void(std::string_view)> on_failure)
    : on_failure_(std::move(on_failure)), thread_([this] { serve(); }) {}

Outbox::~Outbox() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(1), [&] { return is_idle(); });
  is_closing_ = true;
  lock.unlock();
  changed_.notify_all();
  thread_.join();
}

void Outbox::post(std::function<void()> call) {
  const std::scoped_lock lock(mutex_);
  calls_.push_back(std::move(call));
  changed_.notify_all();
}

int64_t Outbox::drain(double seconds) {
  const Stopwatch watch;
  std::unique_lock lock(mutex_);
  while (!is_idle() && watch.seconds() < seconds && !stop_requested())
    changed_.wait_for(lock, std::chrono::milliseconds(100));
  return std::ssize(std::exchange(calls_, {}));
}

void Outbox::wait() { drain(std::numeric_limits<double>::infinity()); }

void Outbox::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_closing_ || !calls_.empty(); });
    if (is_closing_) return;
    const std::function<void()> call = std::move(calls_.front());
    calls_.pop_front();
    is_busy_ = true;
    lock.unlock();
    try {
      call();
    } catch (const std::exception& failure) {
      on_failure_(failure.what());
    }
    lock.lock();
    is_busy_ = false;
    changed_.notify_all();
  }
}

}  // namespace gradus
