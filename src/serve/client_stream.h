#pragma once

#include <httplib.h>

#include "base/stopwatch.h"

namespace gradus::serve {

/// A client's socket. cpp-httplib's own stream limits only each wait, so a client that sends a byte now and
/// then could keep its thread for ever. This one limits the time of a whole request, and of a whole reply.
class ClientStream : public httplib::Stream {
 public:
  explicit ClientStream(int socket) : socket_(socket) {}
  ClientStream(const ClientStream&) = delete;
  ClientStream& operator=(const ClientStream&) = delete;
  ~ClientStream() override;

  /// Whether another request has begun before the client has been idle too long, or the server stops.
  bool await_request();
  /// After an error reply, what is left of the request is only read so that the client gets to see that
  /// reply.
  void begin_reply(bool is_error);
  bool is_late() const { return is_late_; }
  bool has_failed() const { return has_failed_; }

  bool is_readable() const override { return !unread_.empty(); }
  bool wait_readable() const override;
  bool wait_writable() const override;
  ssize_t read(char* to, size_t size) override;
  ssize_t write(const char* from, size_t size) override;
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return socket_; }
  time_t duration() const override { return 0; }

 private:
  bool wait_for(int16_t event, double seconds) const;
  double seconds_left() const { return deadline_ - watch_.seconds(); }
  void allow(double seconds);
  /// Bytes earn the time that they take at the slowest rate, but a client cannot save time up.
  void earn_time(int64_t bytes);

  int socket_;
  std::array<char, 16384> buffer_;
  std::string_view unread_;
  Stopwatch watch_;
  double deadline_ = 0;  // On that watch.
  bool is_late_ = false, has_failed_ = false;
};

}  // namespace gradus::serve
