#include "models/layers.h"

#include <cmath>

#include "graph/variance_scaling.h"
#include "models/census.h"
#include "nn/scope.h"
#include "ops/channels.h"
#include "support/support.h"

namespace gradus::test {
namespace {

GRADUS_ON_EACH_BACKEND(ModelLayers);

TEST_P(ModelLayers, SamePaddingPutsTheOddOneLastAndDoesNotCountInAnAverage) {
  const ModelOptions options;
  Assembly assembly;
  Layers s(Scope(graph), options, assembly);
  s.style = {.padding_mode = PaddingMode::same, .weight = init::ones()};
  const Value x = reshape(range(graph, 1, 5), {1, 1, 4, 1});
  EXPECT_THAT(eval(s.conv(x, 1, 3, 2)), ElementsAre(1 + 2 + 3, 3 + 4));
  EXPECT_THAT(eval(s.max_pool(-x, 2, 1, PaddingMode::same)), ElementsAre(-1, -2, -3, -4));
  EXPECT_TRUE(close(open().eval(flatten(s.avg_pool(x, 3, 1, PaddingMode::same))),
                    Tensor::of({1.5, 2, 3, 3.5}, {1, 4})));
}

TEST_P(ModelLayers, DropPathTakesWholeExamplesAndKeepsTheMean) {
  const ModelOptions options{.drop_path = 0.5};
  Assembly assembly;
  const Value keys = reshape(range(graph, 0, 4000, 1, i32), {2000, 2});
  const Value x = ones(graph, {f32, {2000, 1, 2, 3}});
  const Layers training(hooked_scope(graph, {.training = true}, {keys}), options, assembly);
  const Value y = training.drop_path(x, 0.4);
  EXPECT_THAT(eval(y), testing::Each(testing::AnyOf(0, 1.25)));
  EXPECT_EQ(eval(min(y, {1, 2, 3})), eval(max(y, {1, 2, 3})));
  EXPECT_NEAR(eval(mean(y))[0], 1, 0.04);
  EXPECT_NE(eval(training["other"].drop_path(x, 0.4)), eval(y));
  EXPECT_TRUE(Layers(Scope(graph), options, assembly).drop_path(x, 0.4).is(x));
}

TEST(Channels, JoinOnTheCpuAsOnTheReference) {
  EXPECT_TRUE(backends_agree({{3, 2, 5, 7}, {3, 2, 5, 1}, {3, 2, 5, 17}}, concatenate));
  EXPECT_TRUE(backends_agree({{3, 5}, {3, 5}}, [](const Values& x) { return interleave(x, 4); }));
  // Large enough to be run a cache tile at a time.
  EXPECT_TRUE(backends_agree({{32, 16, 16, 24}}, [](const Values& x) {
    return max_pool(concatenate({avg_pool(x[0], {3, 1, 1}), square(x[0])}));
  }));
}

TEST(ScaledInitializers, HaveTheVarianceOfTheirFan) {
  const auto variance = [](const Initializer& initializer) {
    const Tensor tensor = initializer({f32, {3, 3, 20, 60}}, 1);
    double total = 0;
    for (const float number : tensor.values()) total += number * number;
    return total / static_cast<double>(tensor.values().size());
  };
  EXPECT_NEAR(variance(glorot_uniform()) * (180 + 540) / 2, 1, 0.04);
  EXPECT_NEAR(variance(init::scaled_uniform(2, init::Fan::in)) * 180 / 2, 1, 0.04);
  EXPECT_NEAR(variance(init::truncated_normal(2, init::Fan::out)) * 540 / 2, 1, 0.04);
}

TEST(Census, CountsEachLayerByItsRule) {
  const Model model{.build = [](Layers& s, Value x) {
    x = s.relu(s["bn"].norm(s["conv"].conv(x, 5, 3, 1, {.bias = true})));
    x = s.activate(kHardSwishActivation, s.add(x, s["dw"].depthwise(x, 3)));
    return s.classify(s.global_pool(s.activate(kSiluActivation, s.max_pool(x, 2, 2))), "fc", init::zeros());
  }};
  for (const auto& [index, per_product] : {std::pair<int, int64_t>{0, 2}, {1, 6}, {2, 28}, {3, 120}}) {
    const int64_t n = algebras()[index].components;
    const Census census =
        census_of(model, {4, 4, 3}, {.classes = 7, .algebra = {.numbers = &algebras()[index]}});
    std::vector<int64_t> flops;
    for (const Assembly::Layer& layer : census.layers) flops.push_back(layer.flops.value_or(-1));
    EXPECT_THAT(flops, ElementsAre(per_product * 80 * 27 + 80 * n, 0, n * 2 * 80, per_product * 80 * 9,
                                   80 * n, n * 5 * 80, n * 20 * 4, -1, 20 * n, per_product * 7 * 5 + 7 * n));
    EXPECT_EQ(census.parameters, n * (140 + 10 + 45 + 42));
    EXPECT_THAT(census.uncounted, ElementsAre("silu"));
  }
}

TEST(Census, WritesFlopsInPowersOfAThousand) {
  EXPECT_EQ(flops_in_words(999), "999 FLOPs");
  EXPECT_EQ(flops_in_words(1500), "1.5 KFLOPs");
  EXPECT_EQ(flops_in_words(88'046'000), "88.05 MFLOPs");
  EXPECT_EQ(flops_in_words(2'000'000'000'000), "2000 GFLOPs");
}

TEST(Models, EachIsItsFeaturesAndAHeadAndItsParametersKnowTheirRoles) {
  for (const Model& model : models()) {
    const Graph graph;
    const Scope scope(graph);
    const Value images =
        graph.placeholder("image", {f32, {kBatch, model.input[0], model.input[1], model.input[2]}});
    const Assembly assembly = assemble(model, scope, images, {.classes = 7});
    EXPECT_TRUE(assembly.features) << model.name;
    EXPECT_FALSE(ScopeTree::of(scope).head.parameters.empty()) << model.name;
    EXPECT_EQ(parameters_with(Role::kernel, scope).size(), assembly.kernels.size()) << model.name;
    for (const Variable norm : parameters_with(Role::norm, scope)) {
      const std::string layer = norm.name().substr(0, norm.name().rfind('.'));
      EXPECT_TRUE(std::ranges::any_of(assembly.layers, [&](const Assembly::Layer& one) {
        return one.name == layer && (one.kind.ends_with(" norm") || one.kind == "layer scale");
      })) << norm.name();
    }
  }
}

}  // namespace
}  // namespace gradus::test
