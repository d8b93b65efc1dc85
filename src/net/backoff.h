#pragma once

#include "net/http.h"

namespace gradus {

/// Paces the attempts at one address: after half a second, and then twice as long each time.
class Backoff {
 public:
  explicit Backoff(std::string url) : url_(std::move(url)) {}

  /// After a failure: says so and waits, for as long as the server asks if that is longer. Returns false if
  /// another attempt is not worth it.
  bool wait_after(HttpResponse& response);
  /// After an attempt that got further than any before it.
  void reset() { failures_ = 0; }

 private:
  std::string url_;
  int failures_ = 0;
};

}  // namespace gradus
