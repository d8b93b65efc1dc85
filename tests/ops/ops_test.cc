#include <cmath>

#include "support/support.h"

namespace gradus::test {
namespace {

using testing::FloatNear;
using testing::IsNan;
using testing::Pointwise;

GRADUS_ON_EACH_BACKEND(Ops);

TEST_P(Ops, Constants) {
  EXPECT_THAT(eval(fill(graph, {f32, {2}}, 7)), ElementsAre(7, 7));
  EXPECT_THAT(eval(ones_like(zeros(graph, {f32, {1, 2}}))), ElementsAre(1, 1));
  EXPECT_THAT(eval(zeros_like(ones(graph, {f32, {2}}))), ElementsAre(0, 0));
  EXPECT_THAT(eval(linspace(graph, 1, 2, 3)), ElementsAre(1, 1.5, 2));
  EXPECT_THAT(eval(linspace(graph, 1, 2, 1)), ElementsAre(1));
  EXPECT_THAT(eval(range(graph, 3, 1, -0.75)), ElementsAre(3, 2.25, 1.5));
  EXPECT_EQ(open().eval(range(graph, 0, 5, 2, i32)), Tensor::of<int32_t>({0, 2, 4}));
}

TEST_P(Ops, SlicesFollowPython) {
  const Value x = graph.variable("x", Tensor::of({0, 1, 2, 3, 4}));
  EXPECT_THAT(eval(slice(x, {{.start = -2}})), ElementsAre(3, 4));
  EXPECT_THAT(eval(slice(x, {{1, 100, 2}})), ElementsAre(1, 3));
  EXPECT_THAT(eval(slice(x, {{.step = -2}})), ElementsAre(4, 2, 0));
  EXPECT_THAT(eval(slice(x, {{3, -100, -1}})), ElementsAre(3, 2, 1, 0));
}

TEST_P(Ops, IntegersStayExactBeyondWhatAFloatHolds) {
  const Value n = graph.variable("n", Tensor::of<int32_t>({16777217, INT32_MAX}));
  EXPECT_EQ(open().eval(n + 1), Tensor::of<int32_t>({16777218, INT32_MIN}));
  EXPECT_EQ(open().eval(slice(-n, {{.step = -1}})), Tensor::of<int32_t>({-INT32_MAX, -16777217}));
  const Value x = graph.variable("x", Tensor::of({-1.9, 3e9, -3e9, NAN}));
  EXPECT_EQ(open().eval(cast(x, i32)), Tensor::of<int32_t>({-1, INT32_MAX, INT32_MIN, 0}));
}

TEST_P(Ops, ArgmaxTakesTheFirstOfEqualsAndNoneWithNan) {
  const Value x = graph.variable("x", Tensor::of({1, 5, 5, 0, NAN, 2}, {2, 3}));
  EXPECT_EQ(open().eval(argmax(x)), Tensor::of<int32_t>({1, 3}));
}

TEST_P(Ops, TiesShareAGradientAndReluHasNoneAtZero) {
  const Value x = graph.variable("x", Tensor::of({0, 0, -1}));
  EXPECT_THAT(eval(grad(max(x), x)), ElementsAre(0.5, 0.5, 0));
  EXPECT_THAT(eval(grad(sum(maximum(x, 0)), x)), ElementsAre(0.5, 0.5, 0));
  EXPECT_THAT(eval(grad(sum(relu(x)), x)), ElementsAre(0, 0, 0));
  EXPECT_THAT(eval(grad(sum(stop_gradient(x) * 2 + x), x)), ElementsAre(1, 1, 1));
}

TEST_P(Ops, ExtremeLogitsGiveAFiniteLossAndGradient) {
  const Value logits = graph.variable("logits", Tensor::of({1e4, -1e4, 1e4, -1e4}, {2, 2}));
  const Value labels = constant(graph, Tensor::of<int32_t>({0, 1}));
  for (const double smoothing : {0.0, 0.1}) {  // In exact arithmetic log p is (0, -2e4), and p is (1, 0).
    const Value loss = cross_entropy(logits, labels, smoothing);
    const double other = smoothing / 2;
    EXPECT_THAT(eval(loss), Pointwise(FloatNear(2e-3), {2e4 * other, 2e4 * (1 - other)}));
    EXPECT_THAT(eval(grad(sum(loss), logits)),
                Pointwise(FloatNear(1e-6), {other, -other, 1 - other, other - 1}));
  }
}

TEST_P(Ops, ALabelOutOfRangeIsNoSilentZero) {
  const Value logits = graph.variable("logits", Tensor::of({0, -INFINITY, 0, 0, 0, 0}, {3, 2}));
  EXPECT_THAT(eval(cross_entropy(logits, constant(graph, Tensor::of<int32_t>({0, 2, -1})))),
              ElementsAre(0, IsNan(), IsNan()));
}

TEST_P(Ops, MomentsKeepTheirDigitsFarFromZero) {
  const Value x = graph.variable("x", Tensor::of({10000, 10001, 10002, 10003}, {2, 2, 1, 1}));
  EXPECT_THAT(eval(batch_moments(x).variance), ElementsAre(1.25, 1.25));
  EXPECT_THAT(eval(batch_moments(x, 1).mean), ElementsAre(10000.5, 10002.5));
}

TEST_P(Ops, RandomValuesAreNewOnEachRunAndRepeatWithTheSeed) {
  const Value noise = random_normal(graph, {5}, {.seed = 1});
  const Value twin = random_normal(graph, {5}, {.seed = 1});
  Session session = open();
  const Tensor first = session.eval(noise);
  EXPECT_NE(session.eval(noise), first);
  EXPECT_EQ(session.eval(twin), first);
  EXPECT_EQ(open().eval(noise), first);
  EXPECT_THAT(eval(noise - noise), testing::Each(0));
  EXPECT_NE(eval(random_uniform(graph, {5})), eval(random_uniform(graph, {5})));
}

TEST_P(Ops, RandomValuesHaveTheirDistribution) {
  const Value normal = random_normal(graph, {100, 1000}, {.mean = 3, .stddev = 2});
  EXPECT_NEAR(eval(mean(normal))[0], 3, 0.03);
  EXPECT_NEAR(eval(mean(square(normal - 3)))[0], 4, 0.08);
  EXPECT_NEAR(eval(mean(less(abs(normal - 3), 2)))[0], 0.6827, 0.006);
  const Value uniform = random_uniform(graph, {100000}, {.low = -1, .high = 3});
  EXPECT_NEAR(eval(mean(uniform))[0], 1, 0.02);
  EXPECT_THAT(eval(uniform), testing::Each(testing::AllOf(testing::Ge(-1), testing::Le(3))));
}

}  // namespace
}  // namespace gradus::test
