#include "data/likeness_index.h"

#include "base/random.h"
#include "support/support.h"

namespace gradus::test {
namespace {

/// Noise around mid-grey, plus `disturbance` times as much of another noise.
Likeness noise(int64_t seed, double disturbance = 0) {
  const Split split{.labels = {0}, .load = [&](int64_t, Image& image) {
                      Random random(seed);
                      Random other(~seed);
                      image.resize(16, 16, 1);
                      for (float& pixel : image.pixels) {
                        const double deviation = random.normal() + disturbance * other.normal();
                        pixel = static_cast<float>(std::clamp(0.5 + 0.1 * deviation, 0.0, 1.0));
                      }
                    }};
  Canvas canvas;
  canvas.open(split, 0);
  return Likeness(canvas);
}

TEST(LikenessIndex, FindsCopiesAmongPicturesOfLikeBrightnessWithoutComparingThemAll) {
  constexpr int kCount = 2000;
  std::vector<Likeness> pictures;
  for (int i = 0; i < kCount; ++i) pictures.push_back(noise(i));
  const LikenessIndex index(pictures);
  int64_t comparisons = 0;
  for (int i = 0; i < kCount; ++i) {
    const Likeness copy = noise(i, 0.07);
    ASSERT_TRUE(copy.matches(index[i]));
    const std::vector<int32_t> candidates = index.candidates(copy);
    EXPECT_THAT(candidates, testing::Contains(i));
    comparisons += std::ssize(candidates);
  }
  EXPECT_LT(comparisons, 2 * kCount);
}

}  // namespace
}  // namespace gradus::test
