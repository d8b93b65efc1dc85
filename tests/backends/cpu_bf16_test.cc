#include <cmath>

#include "backends/cpu/bf16.h"
#include "base/random.h"
#include "graph/op_def.h"
#include "passes/precision.h"
#include "runtime/backend.h"
#include "support/support.h"

namespace gradus::test {
namespace {

using Pass = Program (*)(const Program&);

/// Lets every kernel round its own factors.
Program round_in_kernels(const Program& program) {
  Program rounded = program;
  for (Node& node : rounded.nodes) node.hints.bf16_inputs = node.op->kind == OpKind::contraction;
  return rounded;
}

/// Compares y and its gradients on the CPU and on the reference, each after its pass.
void expect_agreement_after(Pass pass, Pass reference_pass, Value y, const Values& inputs) {
  Values compared = grad(weighted_sum(y), inputs);
  compared.push_back(y);
  const std::vector<Fetch> fetches(compared.begin(), compared.end());
  const Results truth = Session(y.graph(), with_pass(reference_backend(), reference_pass)).run({}, fetches);
  for_each_instruction_set([&](const char* name) {
    const Results results = Session(y.graph(), with_pass(cpu_backend({2}), pass)).run({}, fetches);
    for (const Value value : compared) EXPECT_TRUE(close(results[value], truth[value])) << name;
  });
}

/// Convolutions of these are exact, so that all back ends round the same numbers.
Tensor whole_numbers(const Shape& shape, uint64_t key) {
  Tensor tensor = random_tensor(shape, key);
  for (float& value : tensor.values()) value = std::round(40 * value);
  return tensor;
}

Value normalized(Value x) {
  const TensorType by_channel{f32, {x.dim(3)}};
  return batch_norm(x, batch_moments(x), ones(x.graph(), by_channel), zeros(x.graph(), by_channel));
}

TEST(CpuBf16, MatmulsOfAnySizeAgreeWithTheReference) {
  Random random(0);
  for (int round = 0; round < 9; ++round) {
    Shape sizes(3);
    for (int axis = 0; axis < 3; ++axis) sizes[axis] = 1 + random.below(axis == round % 3 ? 700 : 80);
    const Graph graph;
    const Value a = graph.variable("a", random_tensor({sizes[0], sizes[1]}, round));
    const Value b = graph.variable("b", random_tensor({sizes[1], sizes[2]}, round + 9));
    expect_agreement_after(round_in_kernels, multiply_in_bf16, matmul(a, b), {a, b});
  }
}

TEST(CpuBf16, ConvolutionsThatRoundTheirFactorsAgreeWithTheReference) {
  for (const auto& [kernel, stride, channels] : {std::tuple(1, 1, 301), {1, 2, 64}, {3, 2, 35}, {2, 2, 9}}) {
    const Graph graph;
    const Value x = graph.variable("x", random_tensor({3, 9, 11, channels}, 1));
    const Value w = graph.variable("w", random_tensor({kernel, kernel, channels, 27}, 2));
    expect_agreement_after(round_in_kernels, multiply_in_bf16,
                           conv2d(x, w, {.stride = stride, .padding = kernel / 3}), {x, w});
  }
}

TEST(CpuBf16, TheInputOfAGeluIsSavedInBf16) {
  const Graph graph;
  const Value x = graph.variable("x", whole_numbers({5, 33, 3}, 1));
  const Value w = graph.variable("w", whole_numbers({3, 48}, 2));
  const Value y = gelu(matmul(x, w) + 0.25);
  expect_agreement_after(cpu::narrow_saved_activations, cpu::narrow_saved_activations, y, {x, w});
  const Results results =
      Session(graph, with_pass(cpu_backend(), cpu::in_bf16)).run({}, {y, grad(sum(y), w)});
  EXPECT_FALSE(close(results[y], Session(graph).eval(y), 1e-4));
}

TEST(CpuBf16, ActivationsThatAreSavedInBf16AgreeWithTheReference) {
  // Rows of whole vectors, of half vectors and of neither; the larger images go in cache tiles, with a rest.
  for (const auto& [side, channels] : {std::pair(5, 6), {37, 24}, {37, 32}, {9, 50}}) {
    const Graph graph;
    const Value x = graph.variable("x", whole_numbers({11, side, side, 3}, 1));
    const Value w = graph.variable("w", whole_numbers({1, 1, 3, channels}, 2));
    const Value y = sigmoid(normalized(conv2d(x, w)));
    expect_agreement_after(cpu::narrow_saved_activations, cpu::narrow_saved_activations, y, {x, w});
    const Tensor rounded = Session(graph, with_pass(cpu_backend(), cpu::narrow_saved_activations)).eval(y);
    EXPECT_FALSE(close(rounded, Session(graph).eval(y), 1e-4));
  }
}

TEST(CpuBf16, SavedActivationsTakeLessMemory) {
  const Graph graph;
  const Value w = graph.variable("w", random_tensor({1, 1, 16, 16}, 1));
  Value x = graph.variable("x", random_tensor({32, 32, 32, 16}, 2));
  for (int layer = 0; layer < 16; ++layer) x = relu(normalized(conv2d(x, w)));
  const Value gradient = grad(weighted_sum(x), w);
  const auto planned_on = [&](std::shared_ptr<Backend> backend) {
    return Session(graph, std::move(backend)).prepare({}, {gradient});
  };
  EXPECT_LT(planned_on(with_pass(cpu_backend({2}), cpu::in_bf16)), planned_on(cpu_backend({2})) * 2 / 3);
}

TEST(CpuBf16, WhichProductsAreRoundedDoesNotDependOnTheBatch) {
  for (const int64_t batch : {1, 200}) {
    for (const auto& [features, is_rounded] : {std::pair(24, false), {96, true}}) {
      const Graph graph;
      const Value x = graph.variable("x", random_tensor({batch, features}, 1));
      const Value w = graph.variable("w", random_tensor({features, 128}, 2));
      const Value y = matmul(x, w);
      const Values results{y, grad(weighted_sum(y), x), grad(weighted_sum(y), w)};
      for (const Value result : results) {
        const Tensor chosen = Session(graph, with_pass(cpu_backend(), cpu::in_bf16)).eval(result);
        EXPECT_NE(static_cast<bool>(close(chosen, Session(graph).eval(result))), is_rounded) << batch;
      }
    }
  }
}

}  // namespace
}  // namespace gradus::test
