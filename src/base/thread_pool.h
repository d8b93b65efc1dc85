#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/memory.h"

namespace gradus {

inline constexpr int kMaxThreads = 1024;

/// The one set of threads that kernels, oneDNN and the loader share.
///
/// Each thread starts on a range of jobs of its own, then takes what the others have left. The caller
/// waits for jobs, never for threads, so a thread that lost its core to another process holds up at most
/// the job that it is in.
class ThreadPool {
 public:
  /// The caller counts as one of the threads.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(ranges_.size()); }
  /// Whether a call of for_each is under way.
  bool busy() const { return busy_; }

  /// Calls job(index, thread) for each index below count, and rethrows the first exception. `thread` is
  /// below size() and picks scratch memory; no result may depend on it. Jobs must not call for_each.
  template <class Job>
  void for_each(int64_t count, const Job& job) {
    run(count, &job, [](const void* erased, int64_t index, int thread) {
      (*static_cast<const Job*>(erased))(index, thread);
    });
  }

  /// Calls part(begin, end, thread) on consecutive ranges of `grain` indices.
  template <class Part>
  void for_ranges(int64_t count, int64_t grain, const Part& part) {
    for_each((count + grain - 1) / grain, [&](int64_t index, int thread) {
      part(index * grain, std::min(count, (index + 1) * grain), thread);
    });
  }

 private:
  using Invoke = void (*)(const void* job, int64_t index, int thread);
  /// The next index in the low half, the end in the high half.
  struct alignas(kCacheLine) Range {
    std::atomic<uint64_t> bounds;
  };

  void run(int64_t count, const void* job, Invoke invoke);
  void take_jobs(int thread);
  void serve(int thread);
  void stop();

  std::vector<Range> ranges_;
  const void* job_ = nullptr;
  Invoke invoke_ = nullptr;
  uint32_t float_mode_ = 0;
  bool busy_ = false;
  alignas(kCacheLine) std::atomic<int32_t> unfinished_ = 0;
  alignas(kCacheLine) std::atomic<int32_t> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
};

/// While it lives, this thread and the jobs that it starts treat subnormal floats as zero, which some
/// CPUs otherwise handle a hundred times more slowly.
class FlushSubnormals {
 public:
  FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals();

 private:
  uint32_t previous_;
};

}  // namespace gradus
