#include "base/random.h"
#include "support/support.h"

namespace gradus::test {
namespace {

TEST(DeviceScope, NodesBelongToTheInnermostAndGradientsToTheirNodes) {
  const Graph graph;
  const Variable x = graph.variable("x", Tensor(3.0));
  Value y;
  {
    const DeviceScope outer(graph, "GPU:1");
    {
      const DeviceScope inner(graph, "reference");
      y = square(x);
    }
    EXPECT_EQ((x + 1).device(), "gpu:1");
  }
  EXPECT_EQ(x.device(), "");
  EXPECT_EQ(y.device(), "reference");
  EXPECT_EQ(grad(y, x).device(), "reference");
  EXPECT_EQ(Session(graph).eval(y).item(), 9);  // No GPU is opened for what is not run.
}

TEST(DeviceScope, AWrongNameIsRefusedAtOnce) {
  EXPECT_THAT(error_of([] { DeviceScope(Graph(), "tpu"); }), HasSubstr("there is no device \"tpu\""));
}

TEST(DeviceScope, ItsNodesRunThere) {
  const Graph graph;
  const Value x = graph.placeholder("x");
  const Value large = constant(graph, 0x1p30);
  const Value in_floats = x + large - large;
  const DeviceScope scope(graph, "reference");
  const Value in_doubles = x + large - large;
  const Results results = Session(graph).run({{x, 1.0}}, {in_floats, in_doubles});
  EXPECT_EQ(results[in_floats].item(), 0);
  EXPECT_EQ(results[in_doubles].item(), 1);
}

TEST(DeviceScope, AssignmentsLandTogetherAcrossDevices) {
  const Graph graph;
  const Variable a = graph.variable("a", Tensor(1.0));
  const DeviceScope scope(graph, backend_names().back());
  const Variable b = graph.variable("b", Tensor(2.0));
  Session session(graph);
  session.run({}, {assign(a, b), assign(b, a)});
  EXPECT_EQ(session.read(a).item(), 2);
  EXPECT_EQ(session.read(b).item(), 1);
}

/// Three steps of descent on a random network, whose nodes lie on these devices at random.
std::vector<Tensor> descend(uint64_t seed, const std::vector<std::string>& devices) {
  Random shape(seed);
  Random placing(seed + 1000);
  const Graph graph(seed);
  const Value x = graph.placeholder("x", {f32, {kBatch, 4}});
  Values values{x};
  std::vector<Variable> weights;
  const auto any = [&] { return values[shape.below(std::ssize(values))]; };
  const auto somewhere = [&] { return devices[placing.below(std::ssize(devices))]; };
  for (int i = 0; i < 6; ++i) {
    const DeviceScope of_weight(graph, somewhere());
    weights.push_back(graph.variable("w" + std::to_string(i), {f32, {4, 4}}, init::uniform(-1, 1)));
    const DeviceScope of_layer(graph, somewhere());
    const Value product = matmul(any(), weights.back());
    values.push_back(tanh(product) + any());
  }
  const Value loss = mean(square(values.back() + any()));
  Effect step;
  for (const auto& [weight, gradient] : optim::gradients(loss, weights))
    step += assign(weight, weight - 0.1 * gradient);

  Session session(graph);
  std::vector<Tensor> seen;
  for (const int64_t batch : {3, 5, 3}) {
    const Results results = session.run({{x, random_tensor({batch, 4}, seed)}}, {loss, weights[0], x, step});
    seen.insert(seen.end(), {results[loss], results[weights[0]], results[x]});
  }
  for (const Variable weight : weights) seen.push_back(session.read(weight));
  return seen;
}

TEST(DeviceScope, WhereNodesLieChangesNoResult) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const std::vector<Tensor> expected = descend(seed, {""});
    const std::vector<Tensor> actual =
        descend(seed, {"", "cpu", seed < 3 ? backend_names().back() : "reference"});
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(close(actual[i], expected[i])) << seed << ", " << i;
  }
}

}  // namespace
}  // namespace gradus::test
