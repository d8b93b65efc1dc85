#include <rapidcheck.h>

#include "backends/cpu/backend.h"
#include "backends/cpu/limits.h"
#include "base/random.h"
#include "nn/scope.h"
#include "support/support.h"

namespace gradus::test {
namespace {

/// A random program over shapes that broadcast to [6, rows, columns], with values that stay near 1.
class RandomProgram {
 public:
  RandomProgram(uint64_t key, int64_t rows, int64_t columns = 23) : random_(key), columns_(columns) {
    for (const Shape& shape :
         {Shape{6, rows, columns}, {6, rows, columns}, {6, 1, columns}, {columns}, {rows, 1}, {}}) {
      variables.push_back(
          graph.variable("v" + std::to_string(variables.size()), random_tensor(shape, random_.bits())));
      values_.push_back(variables.back());
    }
    for (int64_t count = random_.below(60); count > 0; --count) values_.push_back(next());
    for (int64_t count = 1 + random_.below(3); count > 0; --count) outputs.push_back(pick());
    for (const Variable variable : variables) {
      const Value value = pick();
      if (value.shape() == variable.shape()) effect += assign(variable, value);
    }
  }

  Graph graph;
  std::vector<Variable> variables;
  Values outputs;
  Effect effect;

 private:
  /// Recent values more often, for long chains.
  Value pick() {
    const int64_t reach = random_.below(2) == 0 ? 4 : std::ssize(values_);
    return values_[values_.size() - 1 - random_.below(reach)];
  }

  Value next() {
    const Value a = pick();
    const Value b = pick();
    const Axes axis = a.rank() == 0 ? Axes{} : Axes{static_cast<int>(random_.below(a.rank()))};
    const Values choices{(a + b) * 0.5,
                         a * b,
                         minimum(a - b, 1),
                         relu(a),
                         tanh(a),
                         sigmoid(a),
                         a / (abs(b) + 1),
                         where(variables[0], a, b) * less(abs(variables[0]), 1e9),
                         mean(a, axis, {.keep_dims = true}),
                         max(a, axis, {.keep_dims = true}),
                         broadcast_to(a, variables[0].shape()),
                         reshape(reshape(a, {-1}) * 0.5, a.shape()),
                         stop_gradient(a),
                         a.shape() == variables[0].shape()
                             ? reshape(matmul(reshape(a, {-1, columns_}), mixer_), a.shape())
                             : a,
                         ones_like(a),
                         a.rank() == 0 ? a : slice(a, {{.step = -1}})};
    return choices[random_.below(std::ssize(choices))];
  }

  Random random_;
  int64_t columns_;
  Values values_;
  Value mixer_ = constant(graph, init::uniform(-0.1, 0.1)({f32, {columns_, columns_}}, 1));
};

std::shared_ptr<Backend> within(int64_t limit) {
  return cpu_backend_on({.pool = std::make_shared<ThreadPool>(2), .working_limit = limit});
}

testing::AssertionResult agrees_with_the_reference(const RandomProgram& program, int64_t limit = INT64_MAX) {
  std::vector<Fetch> fetches(program.outputs.begin(), program.outputs.end());
  fetches.emplace_back(program.effect);
  Session cpu(program.graph, within(limit));
  Session reference(program.graph, reference_backend());
  const Results results = cpu.run({}, fetches);
  const Results truth = reference.run({}, fetches);
  for (const Value output : program.outputs) {
    if (auto verdict = close(results[output], truth[output]); !verdict) return verdict;
  }
  for (const Variable variable : program.variables) {
    if (auto verdict = close(cpu.read(variable), reference.read(variable)); !verdict) return verdict;
  }
  return testing::AssertionSuccess();
}

// Simplifying, recomputing, fusing, working in place and storing into variables are all at stake here.
TEST(CpuCompiler, RandomProgramsAgreeWithTheReference) {
  EXPECT_TRUE(rc::check([](uint64_t key) {
    for (uint64_t variant = 0; variant < 10; ++variant)
      RC_ASSERT(static_cast<bool>(agrees_with_the_reference({threefry(key, variant), 3})));
  }));
}

TEST(CpuCompiler, RandomProgramsLargeEnoughForStagesAgreeWithTheReference) {
  const int64_t rows = cpu::second_level_floats() / 131;  // A tensor is a little larger than the cache.
  for (uint64_t key = 0; key < 100; ++key) EXPECT_TRUE(agrees_with_the_reference({key, rows})) << key;
}

TEST(CpuCompiler, RandomProgramsWhoseLoopsAreCompiledAgreeWithTheReference) {
  for (uint64_t key = 0; key < 300; ++key)
    EXPECT_TRUE(agrees_with_the_reference({key, 37, key % 2 == 0 ? 24 : 32})) << key;
}

TEST(CpuCompiler, RandomProgramsAgreeWithTheReferenceInTheLeastMemory) {
  for (uint64_t key = 0; key < 300; ++key)
    EXPECT_TRUE(agrees_with_the_reference({key, key % 10 == 0 ? 1000 : 100}, 1)) << key;
}

TEST(CpuCompiler, ADeepNetworkFitsAThirdOfItsMemoryWithTheSameGradients) {
  const Graph graph;
  const Scope scope(graph, {.training = true});
  Value x = conv2d(scope["stem"], graph.variable("x", random_tensor({8, 40, 40, 3}, 1)), {.channels = 16});
  for (int i = 0; i < 24; ++i)
    x = x + conv2d(scope[i], silu(batch_norm(scope[i]["norm"], x)), {.channels = 16}) * 0.2;
  const optim::Updates gradients = optim::gradients(weighted_sum(x), scope.parameters());
  const Value gradient = gradients[0].value;
  const Value norm = optim::global_norm(gradients);
  Session whole(graph, within(INT64_MAX));
  const int64_t bytes = whole.prepare({}, {gradient, norm});
  Session lean(graph, within(bytes / 3 - (1 << 18)));
  EXPECT_LT(lean.prepare({}, {gradient, norm}), bytes / 3);
  const Results results = lean.run({}, {gradient, norm});
  const Results truth = whole.run({}, {gradient, norm});
  EXPECT_TRUE(close(results[gradient], truth[gradient]));
  EXPECT_TRUE(close(results[norm], truth[norm]));
}

TEST(CpuCompiler, ANetworkInStagesAgreesWithTheReference) {
  const std::vector<Shape> inputs{{7, 41, 37, 4}, {1, 1, 4, 24}, {3, 3, 1, 24}, {1, 1, 24, 4}, {24}};
  const auto network = [](const Values& in) {
    const auto normalized = [&](Value y) { return silu(batch_norm(y, batch_moments(y, 3), in[4], in[4])); };
    const Value wide = normalized(conv2d(in[0], in[1]));
    const Value mixed = normalized(conv2d(wide, in[2], {.padding = 1, .groups = 24}));
    return avg_pool(in[0] + conv2d(mixed * mean(mixed, {1, 2}, {.keep_dims = true}) + in[4], in[3]), {2});
  };
  for (const int threads : {1, 2, 4}) EXPECT_TRUE(backends_agree(inputs, network, threads));
}

TEST(CpuCompiler, BatchedMatmulsInAStageAgreeWithTheReference) {
  // The last factor has no batch, although its first axis is as long.
  const auto network = [](const Values& in) { return matmul(relu(matmul(in[0] * 2, in[1])) + in[0], in[2]); };
  EXPECT_TRUE(backends_agree({{6, 8000, 6}, {6, 6, 6}, {6, 6}}, network, 2));
}

/// An inverted residual in training: its gradients, and its batch statistics.
Values expand_and_project(const Graph& graph, Value x, int64_t wide, int64_t group,
                          bool measures_expansions) {
  const Scope scope = hooked_scope(graph, {.training = true, .norm_group = group},
                                   {.measures_expansions = measures_expansions});
  for (int block = 0; block < 2; ++block) {
    const Scope s = scope[block];
    const Value y = silu(batch_norm(s["norm"], conv2d(s["expand"], x, {.channels = wide, .bias = false})));
    x = x + conv2d(s["project"], y, {.channels = 8, .bias = false});
    x = tanh(batch_norm(s["last"], x));
  }
  Values results;
  for (const auto& update : optim::gradients(weighted_sum(x), scope.parameters()))
    results.push_back(update.value);
  for (const RunningStatistic& statistic : ScopeTree::of(scope).statistics)
    results.push_back(statistic.batch_stats);
  return results;
}

TEST(CpuCompiler, AnExpansionMeasuredByItsInputHasTheSameStatisticsAndGradients) {
  for (const int64_t group : {0, 2}) {
    const Graph graph;
    const Value x = graph.variable("x", random_tensor({5, 37, 41, 8}, 1)) + 3;
    const Values ours = expand_and_project(graph, x, 48, group, true);
    const Values plain = expand_and_project(graph, x, 48, group, false);
    const Results results =
        Session(graph, cpu_backend({2})).run({}, std::vector<Fetch>(ours.begin(), ours.end()));
    const Results truth =
        Session(graph, reference_backend()).run({}, std::vector<Fetch>(plain.begin(), plain.end()));
    for (size_t i = 0; i < ours.size(); ++i) EXPECT_TRUE(close(results[ours[i]], truth[plain[i]])) << i;
  }
}

TEST(CpuCompiler, AnExpansionMeasuredByItsInputIsNeverStoredWhole) {
  const auto bytes = [](int64_t wide) {
    const Graph graph;
    const Value x = graph.variable("x", {f32, {64, 64, 64, 8}}, init::zeros());
    const Values results = expand_and_project(graph, x, wide, 0, true);
    return Session(graph, cpu_backend({2})).prepare({}, std::vector<Fetch>(results.begin(), results.end()));
  };
  EXPECT_LT(bytes(96) - bytes(48), 12 << 20);  // Each whole expansion would grow by 48 MiB.
}

TEST(CpuCompiler, WhatStaysInsideAStageIsNeverStoredWhole) {
  const Graph graph;
  const Scope scope(graph);
  const Value x = graph.placeholder("x", {f32, {kBatch, 64, 64, 4}});
  const Value y = conv2d(scope["narrow"], relu(conv2d(scope["widen"], x, {.channels = 64})), {.channels = 1});
  // Each example has 1 MiB in the middle.
  for (const int64_t batch : {32, 7})
    EXPECT_LT(Session(graph, cpu_backend({2})).prepare({{x, Tensor({f32, {batch, 64, 64, 4}})}}, {y}),
              4 << 20);
}

TEST(CpuCompiler, AFoldedBatchNormAgreesWithTheReference) {
  const Graph graph;
  const auto random = [&](const char* name, const Shape& shape) {
    return graph.variable(name, {f32, shape}, init::uniform(0.1, 1));
  };
  const Value x = conv2d(constant(graph, random_tensor({2, 9, 10, 8}, 1)), random("w", {3, 3, 8, 9}));
  const Value y = relu(batch_norm(x, {random("mean", {9}), random("variance", {9})}, random("scale", {9}),
                                  random("bias", {9})));
  const Values results{y, y + x};
  for (const Value result : results)
    EXPECT_TRUE(close(Session(graph).eval(result), Session(graph, reference_backend()).eval(result)));
}

TEST(CpuCompiler, ALongChainNeedsNoDeepStack) {
  const Graph graph;
  Value x = graph.variable("x", Tensor::of({0, 1}));
  for (int i = 0; i < 20000; ++i) x = x + 1;
  EXPECT_THAT(Session(graph).eval(x).to_vector(), ElementsAre(20000, 20001));
}

TEST(CpuCompiler, ALayerWithBatchNormKeepsOneActivationForTheBackwardPass) {
  const auto bytes_for = [](int layers) {
    const Graph graph;
    const Scope scope(graph, {.training = true});
    Value x = graph.variable("x", {f32, {4, 64, 64, 16}}, init::zeros());  // 1 MiB.
    for (int i = 0; i < layers; ++i)
      x = silu(batch_norm(scope[i]["norm"], conv2d(scope[i], x, {.channels = 16})));
    return Session(graph, cpu_backend({2}))
        .prepare({}, {optim::apply(optim::sgd(1), optim::gradients(sum(square(x)), scope.parameters()))});
  };
  EXPECT_NEAR(bytes_for(12) - bytes_for(4), 8 << 20, 1 << 18);
}

TEST(CpuCompiler, AnOptimizerNeedsNoMemoryBesideItsState) {
  const Graph graph;
  const Variable w = graph.variable("w", {f32, {1 << 20}}, init::ones());
  const Value g = graph.placeholder("g", w.type());
  const int64_t bytes = Session(graph, cpu_backend({2}))
                            .prepare({{g, Tensor(w.type())}}, {optim::apply(optim::adamw(0.1), {{w, g}})});
  EXPECT_NEAR(bytes, 3 * (4 << 20), 1 << 16);
}

}  // namespace
}  // namespace gradus::test
