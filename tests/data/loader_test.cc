#include "data/loader.h"

#include <nlohmann/json.hpp>
#include <set>

#include "data/sources/sources.h"
#include "support/support.h"

namespace gradus::test {
namespace {

std::vector<ImageTransform> transforms(const char* json) {
  return parse_transforms(Json::parse(json), "test");
}

std::vector<float> transformed(const char* json, uint64_t key = 0) {
  Image image{2, 2, 1, {1, 2, 3, 4}};
  Image spare;
  Random random(key);
  for (const ImageTransform& transform : transforms(json)) transform.apply(image, spare, random);
  return image.pixels;
}

TEST(Transforms, DoWhatTheirNamesSay) {
  EXPECT_THAT(transformed(R"([{"pad": [0, 1]}])"), ElementsAre(0, 1, 2, 0, 0, 3, 4, 0));
  EXPECT_THAT(transformed(R"([{"flip": 1}])"), ElementsAre(2, 1, 4, 3));
  EXPECT_THAT(transformed(R"([{"pad": 3}, {"center_crop": 2}])"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(transformed(R"([{"resize": 1}])"), ElementsAre(2.5));
  EXPECT_THAT(transformed(R"([{"normalize": {"mean": 1, "std": [2]}}])"), ElementsAre(0, 0.5, 1, 1.5));
}

TEST(Transforms, RandomOnesReachEveryOutcome) {
  std::set<std::vector<float>> outcomes;
  for (uint64_t key = 0; key < 300; ++key)
    outcomes.insert(transformed(R"([{"pad": 1}, {"random_crop": 3}, "flip"])", key));
  EXPECT_EQ(outcomes.size(), 8);
}

TEST(Loader, AnExampleDoesNotDependOnItsBatchOrTheThreads) {
  const Dataset data = draw_shapes();
  const auto load = [&](int threads, int64_t epoch, int64_t first, int64_t count) {
    ThreadPool pool(threads);
    Loader loader(data.train, data.image,
                  {transforms(R"([{"pad": 2}, {"random_crop": 28}, "flip"])"), true, 5}, pool);
    const std::span<const float> last = loader.load(epoch, first, count).images.values().last(784);
    return std::vector(last.begin(), last.end());
  };
  EXPECT_EQ(load(1, 3, 0, 32), load(3, 3, 25, 7));
  EXPECT_NE(load(1, 3, 0, 32), load(1, 4, 0, 32));
}

TEST(Loader, AnEpochHoldsEachExampleOnceWithItsOwnLabel) {
  const Dataset data = draw_shapes({4, 4, 1});
  ThreadPool pool(2);
  Loader loader(data.validation, data.image, {.shuffle = true}, pool);
  const Batch& batch = loader.load(0, 0, loader.size());
  std::set<int32_t> seen;
  for (int64_t slot = 0; slot < batch.size(); ++slot) {
    const int32_t index = batch.keys.values<int32_t>()[2 * slot + 1];
    seen.insert(index);
    ASSERT_EQ(batch.labels.values<int32_t>()[slot], data.validation.labels[index]);
  }
  EXPECT_EQ(seen.size(), loader.size());
}

TEST(Dataset, HoldingOutTakesTheFractionOfEachClassAndNeverAllOfOne) {
  Dataset data;
  data.train.labels = std::vector<int32_t>(111, 0);
  std::fill_n(data.train.labels.begin(), 11, 1);
  data.train.labels[0] = 2;
  hold_out(data, 0.6);
  EXPECT_EQ(std::ranges::count(data.validation.labels, 0), 60);
  EXPECT_EQ(std::ranges::count(data.validation.labels, 1), 6);
  EXPECT_EQ(data.train.size(), 40 + 4 + 1);
}

}  // namespace
}  // namespace gradus::test
