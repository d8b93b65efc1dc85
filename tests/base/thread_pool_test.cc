#include "base/thread_pool.h"

#include "support/support.h"

namespace gradus::test {
namespace {

TEST(ThreadPool, RunsEachJobOnceWithMoreThreadsThanCores) {
  ThreadPool pool(7);
  for (int round = 0; round < 500; ++round) {
    std::vector<int> runs(round % 23);
    std::vector<std::atomic<int>> inside(pool.size());
    pool.for_each(std::ssize(runs), [&](int64_t job, int thread) {
      runs[job] += ++inside[thread];  // More than 1 if two jobs shared a thread's scratch.
      --inside[thread];
    });
    ASSERT_THAT(runs, testing::Each(1));
  }
}

TEST(ThreadPool, RethrowsAJobsExceptionAndGoesOn) {
  ThreadPool pool(3);
  const auto fails = [](int64_t job, int) {
    if (job == 7) throw Error("job", "failed");
  };
  EXPECT_EQ(error_of([&] { pool.for_each(9, fails); }), "job: failed");
  std::atomic<int64_t> total = 0;
  pool.for_ranges(10, 3, [&](int64_t begin, int64_t end, int) { total += end - begin; });
  EXPECT_EQ(total, 10);
}

}  // namespace
}  // namespace gradus::test
