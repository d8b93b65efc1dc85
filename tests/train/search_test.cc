#include <cmath>
#include <numbers>

#include "nn/channel_mask.h"
#include "support/support.h"
#include "train/report/search_result.h"

namespace gradus::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

GRADUS_ON_EACH_BACKEND(ChannelMask);

auto near(const std::vector<float>& expected) { return Pointwise(FloatNear(1e-6F), expected); }

TEST_P(ChannelMask, GivesAChannelTheSharesOfTheWidthsThatHaveIt) {
  const Value alpha = constant(graph, {1, 2, 3});
  EXPECT_THAT(eval(softmax(alpha / 5)), near({0.269307, 0.328933, 0.401760}));
  EXPECT_THAT(eval(softmax(alpha / 1)), near({0.090031, 0.244728, 0.665241}));
  EXPECT_THAT(eval(channel_mask(softmax(alpha / 5), {2, 4, 6}, 6)),
              near({1, 1, 0.730693, 0.730693, 0.401760, 0.401760}));
}

TEST_P(ChannelMask, NoiseMakesEachAlphaTheLargestWithTheChanceOfItsSoftmax) {
  const Value key = constant(graph, Tensor::of<int32_t>({3, 4}, {1, 2}));
  const Value noise = gumbel_noise(Scope(graph)["a"], key, 30'000);
  const Value winners = one_hot(argmax(reshape(noise, {10'000, 3}) + constant(graph, {1, 2, 3})), 3);
  EXPECT_THAT(eval(mean(winners, {0})), Pointwise(FloatNear(0.015F), {0.090F, 0.245F, 0.665F}));
  EXPECT_NEAR(eval(mean(noise))[0], std::numbers::egamma, 0.03);
  EXPECT_EQ(eval(gumbel_noise(Scope(graph)["a"], key, 30'000)), eval(noise));
  EXPECT_NE(eval(gumbel_noise(Scope(graph)["b"], key, 30'000)), eval(noise));
  EXPECT_NE(eval(gumbel_noise(Scope(graph)["a"], key + 1, 30'000)), eval(noise));
}

Value convolution(const Layers& s, Value x, int64_t width) { return s.mask(s.conv(x, width, 3)); }

/// Convolutions of 3 x 3 in a row, on 24 x 24 x 3.
Search in_a_row(const std::vector<Widths>& layers) {
  const Model model{.build = [=](Layers& s, Value x) {
    for (size_t i = 0; i < layers.size(); ++i) x = s.searched(std::to_string(i), x, layers[i], convolution);
    return x;
  }};
  const Census widest = census_of(model, {24, 24, 3}, {});
  Search search{SearchSpace(widest.parts, true)};
  search.costs = CostTable::counted(search.space, {}, widest, &Census::flops);
  return search;
}

double expected_flops(const Search& search, const std::vector<std::vector<float>>& shares) {
  const Graph graph;
  Values values;
  for (const std::vector<float>& own : shares)
    values.push_back(constant(graph, Tensor::of(own, {std::ssize(own)})));
  return std::round(1e6 * Session(graph).eval(search.costs.expected(search.space, values)).item());
}

constexpr float kThird = 1.0F / 3;
constexpr double kPerPair = 2 * 9 * 24 * 24;  // FLOPs from one channel to one.

TEST(SearchCost, IsTheMeanOverTheWidths) {
  const Search search = in_a_row({{1, 3, 1}});
  EXPECT_EQ(expected_flops(search, {{0, 0, 1}}), 93'312);
  EXPECT_EQ(expected_flops(search, {{kThird, kThird, kThird}}), 62'208);
  EXPECT_EQ(expected_flops(search, {{1, 0, 0}}), 31'104);
}

TEST(SearchCost, TakesTheMeanSquareWhereBothWidthsFollowOneMask) {
  const std::vector<float> even(3, kThird);
  EXPECT_EQ(expected_flops(in_a_row({{1, 3, 1}, {1, 3, 1}}), {even, even}), 62'208 + kPerPair * 2 * 2);
  EXPECT_EQ(expected_flops(in_a_row({{1, 3, 1}, {1, 3, 1, true}}), {even}),
            62'208 + kPerPair * (1 + 4 + 9) / 3);
}

TEST(SearchSpace, JoinedLayersKeepTheWidthsThatAllOfThemAllow) {
  const SearchSpace space = in_a_row({{8, 16, 4}, {12, 16, 4, true}, {1, 7, 3}}).space;
  ASSERT_EQ(space.masks.size(), 2);
  EXPECT_THAT(space.masks[0].widths, ElementsAre(12, 16));
  EXPECT_EQ(space.architecture({0, 1}), (Architecture{{"0", 12}, {"1", 12}, {"2", 4}}));
}

TEST(SearchResult, IsTheFirstOfTheLargestAlphas) {
  EXPECT_THAT(likeliest({{1, 1, 1}, {0, 2, 2}, {-3, -2, -1}}), ElementsAre(0, 1, 2));
}

TEST(SearchResult, MovesTheLeastCertainMaskToMeetATarget) {
  Search search = in_a_row({{1, 3, 1}, {1, 3, 1}});  // Widths a and b cost 3 a + a b pairs.
  const Alphas alphas{{0, 0, 9}, {0, 0.9, 1}};
  const auto fitted = [&](double pairs, const SearchSpace::Choice& from) {
    search.target = pairs * kPerPair / 1e6;
    return fitted_to_target(search, alphas, from);
  };
  EXPECT_THAT(fitted(18.5, {2, 2}), ElementsAre(2, 2));
  EXPECT_THAT(fitted(15.5, {2, 2}), ElementsAre(2, 1));
  EXPECT_THAT(fitted(15.5, {0, 0}), ElementsAre(2, 1));
  for (int pairs = 4; pairs < 20; ++pairs)
    EXPECT_LE(search.cost(fitted(pairs + 0.1, {2, 2})), (pairs + 0.1) * kPerPair / 1e6);
}

TEST(Budget, ReadsAnAmountWithItsUnit) {
  const auto read = [](std::string_view text) {
    return Budget::parse(text).value_or(Budget{"latency"}).to_text();
  };
  EXPECT_EQ(read("2ms"), "2 ms");
  EXPECT_EQ(read(" 250 us "), "0.25 ms");
  EXPECT_EQ(read("1e-3s"), "1 ms");
  EXPECT_EQ(read("20MFLOP"), "20 MFLOPs");
  EXPECT_EQ(read("1.5 GFLOPs"), "1.5 GFLOPs");
  EXPECT_EQ(read("500K params"), "500,000 parameters");
  EXPECT_TRUE(Budget::parse("1 parameter"));
  EXPECT_EQ(read("1200 parameters"), "1,200 parameters");
  for (const char* text :
       {"", "20", "20M", "ms", "0ms", "-2ms", "2 miles", "1e99ms", "1,5ms", "5e13M params", "1e-320 FLOPs"})
    EXPECT_FALSE(Budget::parse(text)) << text;
}

}  // namespace
}  // namespace gradus::test
