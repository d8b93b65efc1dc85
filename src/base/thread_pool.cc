#include "base/thread_pool.h"

#include <fmt/format.h>

#include <chrono>
#include <utility>

#ifdef __x86_64__
#include <xmmintrin.h>
#include <system_error>
#endif

namespace gradus {
namespace {

#ifdef __x86_64__
uint32_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint32_t mode) { _mm_setcsr(mode); }
void relax() { _mm_pause(); }
#else
uint32_t float_mode() { return 0; }
void set_float_mode(uint32_t) {}
void relax() {}
#endif

constexpr uint32_t kFlushToZero = 0x8040;  // The FTZ and DAZ bits of MXCSR.

/// Spins for about the gap between two kernels, then sleeps.
void wait_while_equal(const std::atomic<int32_t>& value, int32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  for (int spin = 1; value.load(std::memory_order_acquire) == old; ++spin) {
    relax();
    if (spin % 64 == 0 && std::chrono::steady_clock::now() > deadline) value.wait(old);
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads) : ranges_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& refusal) {
    stop();
    throw std::runtime_error(fmt::format(
        "only {} of {} threads could start: {}\n  fix: lower the threads setting, or raise the limit "
        "on processes (ulimit -u, or a container's pids.max) or on memory (ulimit -v)",
        workers_.size() + 1, threads, refusal.code().message()));
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t count, const void* job, Invoke invoke) {
  if (count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < count; ++index) invoke(job, index, 0);
    return;
  }
  job_ = job;
  invoke_ = invoke;
  float_mode_ = float_mode();
  busy_ = true;
  unfinished_ = static_cast<int32_t>(count);
  for (int thread = 0; thread < size(); ++thread) {
    const uint64_t begin = (count * thread + size() - 1) / size();
    const uint64_t end = (count * (thread + 1) + size() - 1) / size();
    ranges_[thread].bounds.store(end << 32 | begin, std::memory_order_release);
  }
  ++generation_;
  generation_.notify_all();
  take_jobs(0);
  for (int32_t left = unfinished_; left != 0; left = unfinished_) wait_while_equal(unfinished_, left);
  busy_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::take_jobs(int thread) {
  int32_t finished = 0;
  for (int step = 0; step < size(); ++step) {
    std::atomic<uint64_t>& bounds = ranges_[(thread + step) % size()].bounds;
    for (uint64_t seen = bounds; static_cast<uint32_t>(seen) < seen >> 32;) {
      if (!bounds.compare_exchange_weak(seen, seen + 1)) continue;
      // An unfinished job keeps run() from returning, so job_ is this job's even for a late thread.
      if (finished++ == 0) set_float_mode(float_mode_);
      try {
        invoke_(job_, static_cast<uint32_t>(seen), thread);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      seen = bounds;
    }
  }
  if (finished > 0 && unfinished_.fetch_sub(finished) == finished) unfinished_.notify_one();
}

void ThreadPool::serve(int thread) {
  for (int32_t seen = generation_; !stopping_; seen = generation_) {
    take_jobs(thread);
    wait_while_equal(generation_, seen);
  }
}

FlushSubnormals::FlushSubnormals() : previous_(float_mode()) { set_float_mode(previous_ | kFlushToZero); }
FlushSubnormals::~FlushSubnormals() { set_float_mode(previous_); }

}  // namespace gradus
