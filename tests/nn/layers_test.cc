#include "base/random.h"
#include "graph/graph_data.h"
#include "nn/scope.h"
#include "ops/primitives.h"
#include "support/support.h"

namespace gradus::test {
namespace {

using testing::FloatEq;

GRADUS_ON_EACH_BACKEND(Layers);

TEST_P(Layers, ScopesNameVariablesAndShareThem) {
  const Value x = graph.placeholder("x", {f32, {kBatch, 3}});
  const Scope first(graph);
  const Scope second(graph);
  dense(first["layer2"][0], x, {.features = 4});
  dense(second["layer2"][0], x, {.features = 4});
  ASSERT_EQ(first.parameters().size(), 2);
  EXPECT_EQ(first.parameters()[0].name(), "layer2.0.weight");
  EXPECT_TRUE(first.parameters()[1].is(second.parameters()[1]));
  EXPECT_THAT(error_of([&] { dense(first["layer2"][0], x, {.features = 5}); }),
              HasSubstr("asked for again as f32 [3, 5]"));
}

TEST_P(Layers, RunningStatisticsMoveOnceForEachGroupInOrder) {
  const Scope scope(graph, {.training = true, .norm_group = 3});
  batch_norm(scope, constant(graph, Tensor::of({1, 2, 3, 10, 14}, {5, 1})), {.momentum = 0.5});
  Session session = open();
  session.run({}, {scope.effect()});
  const std::vector<Variable> states = scope.states();
  EXPECT_THAT(session.read(states[0]).to_vector(), ElementsAre(FloatEq(((0 + 2) / 2.0 + 12) / 2)));
  EXPECT_THAT(session.read(states[1]).to_vector(), ElementsAre(FloatEq(((1 + 1) / 2.0 + 8) / 2)));
  EXPECT_EQ(session.read(states[2]).item<int32_t>(), 2);
}

TEST_P(Layers, BatchNormOfOneValueIsItsBias) {
  const Scope scope(graph, {.training = true});
  const Value y = batch_norm(scope, graph.variable("x", Tensor::of({3}, {1, 1, 1, 1})));
  Session session = open();
  EXPECT_NEAR(session.run({}, {y, scope.effect()})[y].item(), 0, 1e-4);
  EXPECT_FLOAT_EQ(session.read(scope.states()[1]).item(), 0.9F);
}

TEST_P(Layers, DropoutKeepsTheMeanInTrainingAndEverythingInEvaluation) {
  const Value x = ones(graph, {f32, {100, 1000}});
  EXPECT_TRUE(dropout(Scope(graph), x, 0.75).is(x));
  const Value y = dropout(Scope(graph, {.training = true}), x, 0.75);
  EXPECT_THAT(eval(y), testing::Each(testing::AnyOf(0, 4)));
  EXPECT_NEAR(eval(mean(y))[0], 1, 0.02);
  Session session = open();
  EXPECT_NE(session.eval(y), session.eval(y));
}

TEST_P(Layers, KeyedDropoutDependsOnTheExampleAndTheLayerButNotOnTheBatch) {
  const auto mask = [&](const char* layer, const std::vector<int32_t>& keys) {
    const int64_t count = std::ssize(keys) / 2;
    const Scope scope =
        hooked_scope(graph, {.training = true}, {constant(graph, Tensor::of<int32_t>(keys, {count, 2}))});
    return eval(slice(dropout(scope[layer], ones(graph, {f32, {count, 64}}), 0.5), {{.start = -1}}));
  };
  EXPECT_EQ(mask("a", {0, 7}), mask("a", {0, 3, 0, 7}));
  EXPECT_NE(mask("a", {0, 7}), mask("a", {1, 7}));
  EXPECT_NE(mask("a", {0, 7}), mask("a", {0, 8}));
  EXPECT_NE(mask("a", {0, 7}), mask("b", {0, 7}));
}

TEST_P(Layers, EachKeyedDropoutOfAScopeHasItsOwnMaskAndTheFirstKeepsThatOfFormat1) {
  const Value keys = constant(graph, Tensor::of<int32_t>({0, 7}, {1, 2}));
  const Scope scope = hooked_scope(graph, {.training = true}, {keys});
  const Value x = ones(graph, {f32, {1, 64}});
  const Value first = dropout(scope, x, 0.5);
  EXPECT_NE(eval(dropout(scope, x, 0.5)), eval(first));
  const Value draws = keyed_uniform(keys, x.shape(), derive_key(GraphData::of(graph).seed, "dropout"));
  EXPECT_EQ(eval(first), eval(where(less(draws, 0.5), 0, x * 2)));
}

}  // namespace
}  // namespace gradus::test
