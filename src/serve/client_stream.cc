#include "serve/client_stream.h"

#include <poll.h>

#include "base/signals.h"
#include "serve/limits.h"

namespace gradus::serve {

ClientStream::~ClientStream() {
  // Closing a socket with unread bytes resets it, and the client may then lose the reply.
  shutdown(socket_, SHUT_WR);
  while (has_failed_ && !is_late_ && read(buffer_.data(), buffer_.size()) > 0) unread_ = {};
  close(socket_);
}

bool ClientStream::wait_for(int16_t event, double seconds) const {
  const Stopwatch waited;
  for (pollfd wanted{socket_, event}; waited.seconds() < seconds;) {
    if (poll(&wanted, 1, static_cast<int>(1000 * (seconds - waited.seconds())) + 1) > 0) return true;
  }
  return false;
}

void ClientStream::allow(double seconds) { deadline_ = watch_.seconds() + seconds; }

void ClientStream::earn_time(int64_t bytes) {
  if (has_failed_ || stop_requested()) return;
  allow(std::min(kPatienceSeconds, seconds_left() + static_cast<double>(bytes) / kSlowestBytesPerSecond));
}

bool ClientStream::await_request() {
  constexpr double kSecondsBetweenLooks = 0.2;
  for (const Stopwatch idle; unread_.empty() && !wait_for(POLLIN, kSecondsBetweenLooks);) {
    if (stop_requested() || idle.seconds() > kPatienceSeconds) return false;
  }
  allow(kPatienceSeconds);
  return true;
}

void ClientStream::begin_reply(bool is_error) {
  constexpr double kLingerSeconds = 2;
  has_failed_ = is_error;
  allow(is_error ? kLingerSeconds : kPatienceSeconds);
}

bool ClientStream::wait_readable() const { return !is_late_ && wait_for(POLLIN, seconds_left()); }
bool ClientStream::wait_writable() const { return wait_for(POLLOUT, seconds_left()); }

ssize_t ClientStream::read(char* to, size_t size) {
  if (unread_.empty()) {
    is_late_ = !wait_readable();
    const ssize_t received = is_late_ ? -1 : recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (received <= 0) return received;
    unread_ = {buffer_.data(), static_cast<size_t>(received)};
    earn_time(received);
  }
  size = std::min(size, unread_.size());
  std::memmove(to, unread_.data(), size);
  unread_.remove_prefix(size);
  return static_cast<ssize_t>(size);
}

ssize_t ClientStream::write(const char* from, size_t size) {
  const ssize_t sent = wait_writable() ? send(socket_, from, size, MSG_DONTWAIT | MSG_NOSIGNAL) : -1;
  earn_time(std::max<ssize_t>(sent, 0));
  return sent;
}

}  // namespace gradus::serve
