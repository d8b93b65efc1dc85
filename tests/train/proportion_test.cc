#include "train/inference/proportion.h"

#include "base/random.h"
#include "support/support.h"

namespace gradus::test {
namespace {

Estimated drawn(int64_t examples, double truth, Random& random) {
  int64_t right = 0;
  for (int64_t i = 0; i < examples; ++i) right += random.uniform() < truth ? 1 : 0;
  return proportion(right, examples).value_or(Estimated());
}

TEST(Proportion, IntervalsCoverTheTruthAbout95TimesIn100) {
  constexpr int kTrials = 4000;
  Random random(0);
  for (const int64_t examples : {5, 30, 180}) {
    int covered = 0;
    int covered_means = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const double first = random.uniform(0.5, 1);
      const double second = random.uniform(0.5, 1);
      const Estimated one = drawn(examples, first, random);
      const Estimated mean = mean_of({one, drawn(3 * examples, second, random)});
      covered += one.low <= first && first <= one.high ? 1 : 0;
      covered_means += mean.low <= (first + second) / 2 && (first + second) / 2 <= mean.high ? 1 : 0;
    }
    EXPECT_NEAR(covered, 0.95 * kTrials, 0.015 * kTrials) << examples;
    EXPECT_NEAR(covered_means, 0.95 * kTrials, 0.02 * kTrials) << examples;
  }
}

}  // namespace
}  // namespace gradus::test
