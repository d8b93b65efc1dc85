#include "base/random.h"

#include "base/normals.h"
#include "support/support.h"

namespace gradus::test {
namespace {

TEST(Random, ThreefryGivesItsAuthorsKnownAnswers) {
  EXPECT_EQ(threefry(0, 0), 0x99ba4efe'6b200159U);
  EXPECT_EQ(threefry(UINT64_MAX, UINT64_MAX), 0xbb002be7'1cb996fcU);
  EXPECT_EQ(threefry(0x03707344'13198a2eU, 0x85a308d3'243f6a88U), 0x483df7a0'c4923a9cU);
}

TEST(Random, NormalsInVectorsAreThoseDrawnOneByOne) {
  for (const uint64_t key : {uint64_t{0}, uint64_t{0x03707344'13198a2e}}) {
    Random random(key);
    Normals normals(key);
    for (int i = 0; i < 50'000; ++i) ASSERT_NEAR(normals.next(), random.normal(), 1e-14) << i;
  }
}

TEST(Random, EveryOrderOfThreeIsAboutAsLikely) {
  std::map<std::vector<int64_t>, int> counts;
  for (uint64_t key = 0; key < 6000; ++key) ++counts[Random(key).permutation(3)];
  EXPECT_EQ(counts.size(), 6);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 120);
}

}  // namespace
}  // namespace gradus::test
