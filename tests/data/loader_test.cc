#include "data/loader.h"
#include "data/hold_out.h"

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "data/sources/sources.h"
#include "support/support.h"

namespace gradus::test {
namespace {

std::vector<ImageTransform> transforms(const char* json) {
  return parse_transforms(Json::parse(json), "test");
}

std::vector<float> transformed(const char* json, uint64_t key = 0) {
  Canvas canvas;
  canvas.open({.load = [](int64_t, Image& image) { image = {2, 2, 1, {1, 2, 3, 4}}; }}, 0);
  Random random(key);
  for (const ImageTransform& transform : transforms(json)) transform.apply(canvas, random);
  return canvas.image().pixels;
}

TEST(Transforms, DoWhatTheirNamesSay) {
  EXPECT_THAT(transformed(R"([{"pad": [0, 1]}])"), ElementsAre(0, 1, 2, 0, 0, 3, 4, 0));
  EXPECT_THAT(transformed(R"([{"flip": 1}])"), ElementsAre(2, 1, 4, 3));
  EXPECT_THAT(transformed(R"([{"vertical_flip": 1}])"), ElementsAre(3, 4, 1, 2));
  EXPECT_THAT(transformed(R"([{"cutout": 5}])"), ElementsAre(0, 0, 0, 0));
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

TEST(Loader, AlternatingFlipsMirrorEachExampleInEverySecondEpoch) {
  constexpr int64_t kCount = 100;
  ThreadPool pool(2);
  Loader loader({.labels = std::vector<int32_t>(kCount),
                 .load = [](int64_t, Image& image) { image = {1, 2, 1, {0, 1}}; }},
                {1, 2, 1}, {transforms(R"(["alternating_flip"])"), true}, pool);
  std::vector<std::vector<float>> mirrored(3, std::vector<float>(kCount));
  for (int64_t epoch = 0; epoch < 3; ++epoch) {
    const Batch& batch = loader.load(epoch, 0, kCount);
    for (int64_t slot = 0; slot < kCount; ++slot)
      mirrored[epoch][batch.keys.values<int32_t>()[2 * slot + 1]] = batch.images.values()[2 * slot];
  }
  EXPECT_THAT(mirrored[1], testing::Pointwise(testing::Ne(), mirrored[0]));
  EXPECT_EQ(mirrored[2], mirrored[0]);
  EXPECT_NEAR(std::reduce(mirrored[0].begin(), mirrored[0].end()), 50, 15);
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
  Loader loader(data.validation, data.image, {.shuffle = true, .target_width = 10}, pool);
  const Batch& batch = loader.load(0, 0, loader.size());
  std::set<int32_t> seen;
  for (int64_t slot = 0; slot < batch.size(); ++slot) {
    const int32_t index = batch.keys.values<int32_t>()[2 * slot + 1];
    seen.insert(index);
    ASSERT_EQ(batch.targets.values()[10 * slot + data.validation.labels[index]], 1);
  }
  EXPECT_EQ(seen.size(), loader.size());
}

/// Each image is flat, and as bright as its label.
Split flat_images(const std::vector<int32_t>& labels) {
  return {.labels = labels, .load = [=](int64_t index, Image& image) {
            image = {8, 8, 1, std::vector(64, static_cast<float>(labels[index]))};
          }};
}

TEST(Loader, MixedLabelsWeighAsMuchAsTheirPixels) {
  std::vector<int32_t> labels(10);
  std::iota(labels.begin(), labels.end(), 0);
  ThreadPool pool(2);
  for (const Mixing mixing : {Mixing{1, 0, 6}, Mixing{0, 1, 6}, Mixing{0.2, 1, 6}}) {
    Loader loader(flat_images(labels), {8, 8, 1}, {.target_width = 10, .mixing = mixing}, pool);
    const Batch& batch = loader.load(0, 3, 7);
    const std::array partners{2, 1, 0, 9, 8, 7, 6};
    double largest_share = 0;
    for (int64_t slot = 0; slot < batch.size(); ++slot) {
      const std::span<const float> pixels = batch.images.values().subspan(64 * slot, 64);
      const std::span<const float> targets = batch.targets.values().subspan(10 * slot, 10);
      const int32_t label = labels[3 + slot];
      const int32_t partner = partners[slot];
      EXPECT_NEAR(targets[label] + targets[partner], 1, 1e-6);
      EXPECT_NEAR(std::accumulate(targets.begin(), targets.end(), 0.0), 1, 1e-6);
      EXPECT_NEAR(std::accumulate(pixels.begin(), pixels.end(), 0.0) / 64,
                  double{targets[label]} * label + double{targets[partner]} * partner, 1e-5);
      largest_share = std::max<double>(largest_share, targets[partner]);
    }
    EXPECT_GT(largest_share, 0.1);
  }
}

TEST(Mixing, SharesHaveTheVarianceOfABetaDistribution) {
  for (const double alpha : {0.2, 1.0, 8.0}) {
    double variance = 0;
    for (uint64_t key = 0; key < 20000; ++key) {
      std::vector<float> pixel{0};
      variance += std::pow(Mixing{alpha}.mix(pixel, {1, 1, 1, {1}}, Random(key)) - 0.5, 2) / 20000;
    }
    EXPECT_NEAR(variance * 4 * (2 * alpha + 1), 1, 0.03) << alpha;
  }
}

TEST(Loader, BalancedSamplingDrawsEachClassEquallyOften) {
  std::vector<int32_t> labels(4000, 0);
  std::fill_n(labels.begin(), 40, 2);
  ThreadPool pool(1);
  Loader loader(flat_images(labels), {8, 8, 1}, {.balanced = true}, pool);
  EXPECT_NEAR(std::ranges::count(loader.load(0, 0, 4000).images.values(), 2.0F), 2000 * 64, 100 * 64);
}

TEST(Dataset, HoldingOutTakesTheFractionOfEachClassAndNeverAllOfOne) {
  Dataset data;
  data.train.labels = std::vector<int32_t>(111, 0);
  std::fill_n(data.train.labels.begin(), 11, 1);
  data.train.labels[0] = 2;
  data.validation = hold_out(data.train, 0.6);
  EXPECT_EQ(std::ranges::count(data.validation.labels, 0), 60);
  EXPECT_EQ(std::ranges::count(data.validation.labels, 1), 6);
  EXPECT_EQ(data.train.size(), 40 + 4 + 1);
}

}  // namespace
}  // namespace gradus::test
