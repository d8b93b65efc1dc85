#pragma once

#include <span>

#include "base/memory.h"
#include "base/shape.h"

namespace gradus::cpu {

/// Where the rows, or the columns, of a matrix start: evenly spaced, or listed one by one.
struct Offsets {
  Offsets(int64_t spacing) : step(spacing) {}
  Offsets(const int64_t* each) : list(each) {}
  int64_t operator[](int64_t i) const { return list == nullptr ? i * step : list[i]; }

  /// Those from the i-th on, less i * step.
  Offsets from(int64_t i) const { return list == nullptr ? *this : Offsets(list + i); }

  /// Whether the first `count` follow each other without a gap.
  bool is_contiguous(int64_t count) const {
    for (int64_t i = 1; list != nullptr && i < count; ++i) {
      if (list[i] != list[0] + i) return false;
    }
    return list != nullptr || step == 1;
  }

  int64_t step = 0;
  const int64_t* list = nullptr;
};

/// Fetches runs of floats into the second-level cache, over so many calls. A product leaves memory idle, so
/// what it fetches on the side comes for nothing.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const float* start, Offsets runs, int64_t count, int64_t length, int64_t calls)
      : start_(start),
        runs_(runs),
        count_(count),
        length_(length),
        lines_(count * ceil_div(length, kLine) / calls + 1) {}

  Prefetcher(const float* start, int64_t length, int64_t calls)
      : Prefetcher(start, length, 1, length, calls) {}

  void fetch_some() {
    for (int64_t left = lines_; left > 0 && run_ < count_;) {
      const float* run = start_ + runs_[run_];
      for (; left > 0 && at_ < length_; --left, at_ += kLine) __builtin_prefetch(run + at_, 0, 2);
      if (at_ < length_) return;
      __builtin_prefetch(run + length_ - 1, 0, 2);
      at_ = 0;
      ++run_;
    }
  }

 private:
  static constexpr int64_t kLine = kCacheLine / sizeof(float);

  const float* start_ = nullptr;
  Offsets runs_ = int64_t{0};
  int64_t count_ = 0, length_ = 0, lines_ = 0, run_ = 0, at_ = 0;
};

inline void fetch_some(std::span<Prefetcher> prefetchers) {
  for (Prefetcher& prefetcher : prefetchers) prefetcher.fetch_some();
}

}  // namespace gradus::cpu
