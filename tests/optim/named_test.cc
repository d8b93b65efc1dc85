#include "base/table.h"
#include "optim/catalog.h"
#include "support/support.h"
#include "train/resolve/steps.h"
#include "train/step/optimizer.h"
#include "train/step/schedule.h"

// The optimizers and schedules that settings name, against values worked out from their formulas.
namespace gradus::test {
namespace {

RunConfig config_of(const std::string& optimizer, const std::string& schedule = "") {
  SettingsReader reader;
  reader.read_override("optimizer.learning_rate", "0.1");
  reader.read_override("optimizer", "{" + optimizer + "}");
  reader.read_override("schedule", "{" + schedule + "}");
  Settings settings = reader.finish();
  resolve_optimizer(settings);
  return RunConfig(settings);
}

RunSchedule schedule_of(const std::string& schedule, int64_t updates_per_epoch, int64_t updates) {
  const RunConfig config = config_of("", schedule);
  return {config.optimizer, config.schedule, updates_per_epoch, updates};
}

GRADUS_ON_EACH_BACKEND(NamedOptimizers);

TEST_P(NamedOptimizers, FollowTheirEquations) {  // The loss is w^2 / 2, so the gradient is w.
  const std::map<std::string, std::array<double, 3>> after_1_2_and_8{
      {"momentum: 0", {0.9, 0.81, 0.4304672}},
      {"rate_in_momentum: true", {0.9, 0.72, -0.5532235}},
      {"rate_in_momentum: true, nesterov: true", {0.81, 0.5751, -0.3939939}},
      {"name: adagrad, initial_accumulator: 0.1", {0.9046538, 0.8393387, 0.6125109}},
      {"name: adadelta, rho: 0.95", {0.9998586, 0.9997154, 0.9988379}},
      {"name: rmsprop, rho: 0.9", {0.6837723, 0.4988707, 0.0712381}},
      {"name: adam, epsilon_placement: beside_uncorrected_root", {0.9000003, 0.8004128, 0.2362651}},
      {"name: adam, epsilon_placement: beside_uncorrected_root, amsgrad: true",
       {0.9000003, 0.8004128, 0.2362651}},
      {"name: nadam", {0.8943548, 0.8199731, 0.4377871}},
      {"name: radam, epsilon_placement: beside_root", {0.9, 0.8052632, 0.5432782}},
      {"momentum: 0, lookahead_period: 6", {0.9, 0.81, 0.6202336}}};
  const Value rate = graph.placeholder("rate");
  for (const auto& [optimizer, expected] : after_1_2_and_8) {
    const Variable w = graph.variable(optimizer, 1.0);
    const Effect step = optim::apply(
        optimizer_of(config_of("epsilon: 1e-7, " + optimizer).optimizer, {rate}, Scope(graph)), {{w, w}});
    Session session = open();
    std::vector<double> path;
    for (int t = 1; t <= 8; ++t) {
      session.run({{rate, 0.1}}, {step});
      path.push_back(session.read(w).item());
    }
    EXPECT_THAT((std::array{path[0], path[1], path[7]}),
                testing::Pointwise(testing::DoubleNear(3e-7), expected))
        << optimizer;
  }
}

TEST_P(NamedOptimizers, ClipValuesAndThenEachTensorAlone) {
  const Variable a = graph.variable("a", Tensor::of({3, -40}));
  const Variable b = graph.variable("b", Tensor::of({0.3, 0.4}));
  const RunConfig config = config_of("momentum: 0, clip_value: 4, clip_tensor_norm: 1");
  const optim::Updates updates =
      optimizer_of(config.optimizer, {constant(graph, -1.0)}, Scope(graph))(Scope(graph), {{a, a}, {b, b}});
  EXPECT_THAT(eval(updates[0].value), ElementsAre(testing::FloatEq(0.6), testing::FloatEq(-0.8)));
  EXPECT_THAT(eval(updates[1].value), ElementsAre(0.3F, 0.4F));
}

TEST_P(NamedOptimizers, MuonBringsAKernelToItsNormBeforeItStepsAlongAnOrthogonalMatrix) {
  const Variable w = Scope(graph).parameter("w", {2, 2}, init::constant(3));
  const Value gradient = constant(graph, Tensor::of({5, 0, 0, -5}, {2, 2}));
  const auto muon = [&](double rate) {
    const optim::Hyperparameters given{
        .rate = rate, .muon_scale = optim::MuonScale::original, .renormalizes = true};
    return eval(w +
                find_named(optim::optimizers(), "muon")->make(given)(Scope(graph), {{w, gradient}})[0].value);
  };
  EXPECT_THAT(muon(0), testing::Each(testing::FloatNear(std::sqrt(0.5F), 1e-6)));
  // Five steps take a singular value of sqrt(1 / 2) to 1.1081.
  EXPECT_THAT(muon(1), testing::Pointwise(testing::FloatNear(1e-3), {-0.4010F, 0.7071F, 0.7071F, 1.8152F}));
}

using RatesByUpdate = std::map<int64_t, double>;

TEST(NamedSchedules, ByEpochHoldOneRateThroughEach) {
  const std::map<std::string, RatesByUpdate> by_epoch{
      {"exponential, factor: 0.9", {{1, 0.09}, {10, 0.0348678}}},
      {"exponential, factor: 0.1", {{5, 1e-6}, {7, 1e-7}}},
      {"exponential, factor: 0.5, period_epochs: 10, staircase: true", {{9, 0.1}, {10, 0.05}, {30, 0.0125}}},
      {"multi_step, factor: 0.5, milestones: [31, 51, 71, 500]",
       {{30, 0.1}, {31, 0.05}, {51, 0.025}, {71, 0.0125}}},
      {"multi_step, milestones: [30, 50, 70], learning_rates: [0.01, 0.001, 0.0001]",
       {{29, 0.1}, {30, 0.01}, {70, 0.0001}}},
      {"polynomial, power: 5, final_learning_rate: 1e-7", {{10, 0.059049}, {50, 0.0031251}}},
      {"inverse_time, period_epochs: 2", {{1, 0.0666667}, {10, 0.0166667}}},
      {"inverse_time, period_epochs: 2, staircase: true", {{1, 0.1}, {10, 0.0166667}}},
      {"warmup_cosine, final_learning_rate: 0.001", {{10, 0.0975773}, {50, 0.0505}, {99, 0.00102443}}}};
  for (const auto& [name, rates] : by_epoch) {
    const RunSchedule schedule =
        schedule_of("interval: epoch, min_learning_rate: 1e-7, name: " + name, 7, 700);
    for (const auto& [epoch, rate] : rates) {
      for (const int64_t update : {7 * epoch, 7 * epoch + 6})
        EXPECT_NEAR(schedule.rate(update, 0), rate, 5e-6 * rate) << name << " at " << update;
    }
  }
}

TEST(NamedSchedules, ByUpdateSpanTheRun) {
  const auto check = [](const std::string& name, int64_t updates, const RatesByUpdate& rates) {
    const RunSchedule schedule = schedule_of("name: " + name, 7, updates);
    for (const auto& [update, rate] : rates)
      EXPECT_NEAR(schedule.rate(update, 0), rate, 5e-6 * rate) << name << " at " << update;
  };
  check("one_cycle", 200,
        {{0, 0.004}, {1, 0.00406578}, {30, 0.052}, {60, 0.0999874}, {129, 0.0500002}, {199, 4e-7}});
  check("flat_cosine", 200, {{59, 0.1}, {60, 0.0999874}, {199, 1e-7}});
  check("lr_finder", 201, {{0, 1e-6}, {100, 0.00316228}, {200, 10}});
}

TEST(NamedSchedules, OneCycleMovesTheMomentumOfSgdAgainstTheRate) {
  const RunSchedule schedule = schedule_of("name: one_cycle, min_momentum: 0.8", 7, 200);
  for (const auto& [update, momentum] : RatesByUpdate{{0, 0.95}, {30, 0.875}, {60, 0.8000189}, {199, 0.95}})
    EXPECT_NEAR(schedule.momentum(update), momentum, 1e-7);
  EXPECT_FALSE(cycles_momentum({.name = "sgd", .momentum = 0}, {.name = "one_cycle"}));
  EXPECT_FALSE(cycles_momentum({.name = "adam", .momentum = 0.9}, {.name = "one_cycle"}));
}

TEST(NamedSchedules, APlateauNeitherPassesTheFloorNorRisesToIt) {
  const std::string plateau = "name: plateau, factor: 0.5, min_learning_rate: ";
  EXPECT_EQ(schedule_of(plateau + "0.03", 1, 9).rate(0, 1), 0.05);
  EXPECT_EQ(schedule_of(plateau + "0.03", 1, 9).rate(0, 2), 0.03);
  EXPECT_EQ(schedule_of(plateau + "0.5", 1, 9).rate(0, 2), 0.1);
}

TEST_P(NamedOptimizers, EachGroupOfParametersCanHaveItsOwn) {
  const Scope scope(graph);
  const Variable kernel = scope.parameter("weight", {1, 1}, init::ones());
  const Variable bias = scope.parameter("bias", {1}, init::ones());
  const auto is_kernel = [&](Variable parameter) { return parameter.is(kernel); };
  const optim::Transform optimizer =
      optim::compose({optim::masked(is_kernel, optim::sgd(0.5, {.momentum = 0.9})),
                      optim::masked(std::not_fn(is_kernel), optim::adam(0.25))});
  Session session = open();
  session.run({},
              {optim::apply(optimizer, optim::gradients(sum(kernel) + 3 * sum(bias), scope.parameters()))});
  EXPECT_FLOAT_EQ(session.read(kernel).item(), 0.5);
  EXPECT_NEAR(session.read(bias).item(), 0.75, 1e-6);
  EXPECT_TRUE(graph.find_variable("state.optimizer.trace.weight"));
  EXPECT_TRUE(graph.find_variable("state.optimizer.mean.bias"));
  EXPECT_FALSE(graph.find_variable("state.optimizer.mean.weight"));
}

}  // namespace
}  // namespace gradus::test
