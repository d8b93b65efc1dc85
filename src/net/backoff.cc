#include "net/backoff.h"

#include <fmt/format.h>

#include <cmath>

#include "base/messages.h"
#include "base/signals.h"

namespace gradus {

bool Backoff::wait_after(HttpResponse& response) {
  constexpr int kMaxAttempts = 5;
  constexpr int64_t kLongestWait = 600;
  if (!response.is_transient || ++failures_ == kMaxAttempts) return false;
  if (response.retry_after_seconds > kLongestWait) {
    response.failure += fmt::format(", and asks to wait {} s", response.retry_after_seconds);
    return false;
  }
  const double seconds =
      std::max(std::ldexp(0.25, failures_), static_cast<double>(response.retry_after_seconds));
  print_remark(
      fmt::format("{}: {}; trying again in {:g} s", without_secrets(url_), response.failure, seconds));
  sleep_unless_stopped(seconds);
  return true;
}

}  // namespace gradus
