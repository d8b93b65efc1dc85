#pragma once

#include <cstdint>

#include "base/error.h"

// What the server takes at most. docs/serving.md states each limit and its status.
namespace gradus::serve {

inline constexpr int64_t kMaxBodyBytes = int64_t{64} << 20;
inline constexpr int64_t kMaxHeldBytes = int64_t{256} << 20;  ///< Of all the bodies that are in memory.
inline constexpr int64_t kMaxJsonBytes = int64_t{16} << 20;
inline constexpr int64_t kMaxServedPixels = 64'000'000;  ///< Of one picture.
inline constexpr int64_t kMaxRequestPictures = 64;
inline constexpr int64_t kMaxWaitingPictures = 128;
inline constexpr int kMaxConnections = 512;

/// A client may fall so far behind the slowest rate.
inline constexpr double kPatienceSeconds = 10;
inline constexpr double kSlowestBytesPerSecond = 64 << 10;

/// An Error with its HTTP status. Any other Error is a 400.
struct Refusal : Error {
  Refusal(int code, const Error& reason) : Error(reason), status(code) {}
  int status;
};

}  // namespace gradus::serve
