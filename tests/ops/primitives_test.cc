#include "ops/primitives.h"

#include "backends/reference/interpreter.h"
#include "base/random.h"
#include "support/support.h"

namespace gradus::test {
namespace {

/// A sample in a graph of its own, computed in doubles from end to end.
class Probe {
 public:
  explicit Probe(const Sample& sample) {
    for (const Shape& shape : sample.inputs) {
      xs.push_back(graph_.placeholder("x" + std::to_string(xs.size()), {f32, shape}));
      inputs_.push_back(Array::from(random_tensor(shape, xs.size())));
    }
    y = sample.build(xs);
  }

  bool uses(const OpDef* op) const {
    return std::ranges::count(GraphData::of(graph_).nodes, op, &Node::op) > 0;
  }

  /// Compares grad(loss) with central differences, along random directions that move one input each.
  void check_gradient(Value loss) {
    constexpr double kStep = 1e-7;
    const Values gradients = grad(loss, xs);
    for (size_t trial = 0; trial < 3 * xs.size(); ++trial) {
      const size_t input = trial % xs.size();
      const Array start = inputs_[input];
      const Array direction = Array::from(random_tensor(start.shape, 1000 + trial));
      const Array gradient = compute(gradients[input]);
      double slope = 0;
      for (int64_t i = 0; i < start.size(); ++i) slope += gradient.values[i] * direction.values[i];
      const auto loss_at = [&](double distance) {
        for (int64_t i = 0; i < start.size(); ++i)
          inputs_[input].values[i] = start.values[i] + distance * direction.values[i];
        return compute(loss).values[0];
      };
      EXPECT_NEAR((loss_at(kStep) - loss_at(-kStep)) / (2 * kStep), slope, 1e-5 * (1 + std::abs(slope)))
          << "input " << input;
      inputs_[input] = start;
    }
  }

  Values xs;
  Value y;

 private:
  Array compute(Value value) const {
    Program request{.outputs = {GraphData::id(value)}};
    for (const Value x : xs) request.feeds.push_back(GraphData::id(x));
    return interpret(extract(GraphData::of(graph_), request, 0), [&](int leaf) { return inputs_[leaf]; })[0];
  }

  Graph graph_;
  std::vector<Array> inputs_;
};

using Primitive = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, Primitive, testing::Range<int>(0, primitives().size()),
                         [](const auto& info) { return std::string(primitives()[info.param]->name); });

TEST_P(Primitive, GradientsMatchFiniteDifferences) {
  const OpDef* op = primitives()[GetParam()];
  ASSERT_FALSE(op->samples().empty());
  for (const Sample& sample : op->samples()) {
    Probe probe(sample);
    SCOPED_TRACE(to_string(probe.xs[0].type()));
    probe.check_gradient(weighted_sum(probe.y));
    EXPECT_TRUE(probe.uses(op));
    if (op == &kStopGradient) continue;  // Its sample has no gradient through the pivot at first order only.

    // The gradient of a gradient, which is where the ops that make up gradients are checked in turn.
    Value of_gradients = zeros_like(sum(probe.y));
    for (const Value gradient : grad(weighted_sum(square(probe.y)), probe.xs))
      of_gradients = of_gradients + weighted_sum(gradient, 7);
    probe.check_gradient(of_gradients);
  }
}

TEST_P(Primitive, BackendsAgree) {
  int number = 0;
  for (const Sample& sample : primitives()[GetParam()]->samples()) {
    EXPECT_TRUE(backends_agree(sample.inputs, sample.build)) << "sample " << number;
    ++number;
  }
}

}  // namespace
}  // namespace gradus::test
