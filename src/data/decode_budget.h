#pragma once

#include <mutex>
#include <string>

#include "base/error.h"

namespace gradus {

/// A picture that is sound, but does not fit the memory limit.
struct PictureTooLarge : Error {
  PictureTooLarge(const std::string& place, int64_t needed, int64_t allowed);

  int64_t needed_bytes;
};

/// The memory in which pictures are decoded. Each thread has an allowance. A picture that needs more waits
/// for the shared part, which one thread at a time may use.
class DecodeBudget {
 public:
  using Turn = std::unique_lock<std::mutex>;

  /// At first all is shared.
  explicit DecodeBudget(int64_t bytes) : shared_(bytes) {}

  /// While no picture is being decoded. `spare` is what the memory limit leaves beside the allowances.
  void divide(int threads, int64_t allowance, int64_t spare);
  /// Takes the turn if so many bytes need it, and throws PictureTooLarge if even that is not enough.
  void claim(int64_t bytes, const std::string& place, Turn& turn);

 private:
  int64_t allowance_ = 0;
  int64_t shared_;
  std::mutex mutex_;
};

}  // namespace gradus
