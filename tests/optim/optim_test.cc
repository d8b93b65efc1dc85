#include "support/support.h"

namespace gradus::test {
namespace {

using testing::FloatEq;

GRADUS_ON_EACH_BACKEND(Optimizers);

TEST_P(Optimizers, MomentumFollowsItsEquations) {  // The loss is w^2 / 2, so the gradient is w.
  for (const auto& [nesterov, after_two] : {std::pair{false, 0.72F}, {true, 0.5751F}}) {
    const Variable w = graph.variable(nesterov ? "nesterov" : "plain", 1.0);
    const Effect step = optim::apply(optim::sgd(0.1, {.momentum = 0.9, .nesterov = nesterov}),
                                     optim::gradients(square(w) / 2, {w}));
    Session session = open();
    for (int i = 0; i < 2; ++i) session.run({}, {step});
    EXPECT_FLOAT_EQ(session.read(w).item(), after_two);
  }
}

TEST_P(Optimizers, ClippingScalesAllGradientsTogetherAndOnlyDown) {
  const Variable a = graph.variable("a", 3.0);
  const Variable b = graph.variable("b", 4.0);
  const auto clipped = [&](double limit) {
    return optim::clip_by_global_norm(limit)(Scope(graph), {{a, a}, {b, b}});
  };
  EXPECT_THAT(eval(clipped(1)[0].value), ElementsAre(FloatEq(0.6)));
  EXPECT_THAT(eval(clipped(1)[1].value), ElementsAre(FloatEq(0.8)));
  EXPECT_THAT(eval(clipped(6)[1].value), ElementsAre(4));
}

TEST_P(Optimizers, TwoInOneGraphKeepTheirOwnState) {
  const Variable a = graph.variable("a", 1.0);
  const Variable b = graph.variable("b", 1.0);
  Session session = open();
  session.run({}, {optim::apply(optim::adam(0.1), {{a, a}})});
  session.run({}, {optim::apply(optim::adam(0.1), {{b, b}})});
  EXPECT_EQ(session.read(a), session.read(b));
}

TEST_P(Optimizers, AdamsFirstStepHasTheSizeOfTheFedRate) {
  const Variable w = graph.variable("w", Tensor::of({0, 0, 0}));
  const Value rate = graph.placeholder("rate");
  Session session = open();
  session.run({{rate, 0.25}}, {optim::apply(optim::adam(rate), {{w, constant(graph, {100, -1, 0})}})});
  EXPECT_THAT(session.read(w).to_vector(), ElementsAre(FloatEq(-0.25), FloatEq(0.25), 0));
}

}  // namespace
}  // namespace gradus::test
