#include "passes/precision.h"

#include <cmath>

#include "runtime/backend.h"
#include "support/support.h"

namespace gradus::test {
namespace {

Session in_bf16(const Graph& graph, std::shared_ptr<Backend> backend) {
  return Session(graph, with_pass(std::move(backend), multiply_in_bf16));
}

TEST(Bf16, AFactorGoesToTheNearestNumberAndATieToTheEvenOne) {
  const Graph graph;
  // From 256 to 512, bf16 has the even numbers.
  const Variable x = graph.variable("x", Tensor::of({256.9F, 257, 257.1F, 259, -259, 3.4e38F, NAN}, {7, 1}));
  const Value y = matmul(x, ones(graph, {f32, {1, 1}}));
  const auto rounded = ElementsAre(256, 256, 258, 260, -260, INFINITY, testing::IsNan());
  EXPECT_THAT(in_bf16(graph, reference_backend()).eval(y).to_vector(), rounded);
  for_each_instruction_set(
      [&](const char*) { EXPECT_THAT(in_bf16(graph, cpu_backend()).eval(y).to_vector(), rounded); });
}

TEST(Fp16, AFactorRoundsToElevenBitsWithinItsRange) {
  const Graph graph;
  // From 2048 to 4096, fp16 has the even numbers. Its least step is 2^-24.
  const Variable x = graph.variable(
      "x",
      Tensor::of({2049, 2049.1F, -2051, 65519, 65520, -INFINITY, 0x1.8p-24F, 0x1p-25F, 0, NAN}, {10, 1}));
  const Value y = matmul(x, ones(graph, {f32, {1, 1}}));
  const auto rounded =
      ElementsAre(2048, 2050, -2052, 65504, INFINITY, -INFINITY, 0x1p-23F, 0, 0, testing::IsNan());
  const auto on = [&](const std::string& backend) {
    return Session(graph, with_pass(backend_named(backend), multiply_in_fp16)).eval(y).to_vector();
  };
  for (const std::string& backend : backend_names()) EXPECT_THAT(on(backend), rounded) << backend;
  for_each_instruction_set([&](const char*) { EXPECT_THAT(on("cpu"), rounded); });
}

TEST(Bf16, SumsAndAllElseStayInFp32) {
  const Graph graph;
  const Variable x = graph.variable("x", {f32, {1, 1001}}, init::ones());
  EXPECT_EQ(in_bf16(graph, cpu_backend()).eval(matmul(x, transpose(x, {1, 0})) + 0.125).item(), 1001.125);
}

TEST(Bf16, ConvolutionsAndTheirGradientsAgreeWithTheReference) {
  for (const auto& [kernel, stride] : {std::pair(1, 1), {3, 1}, {3, 2}}) {
    const Graph graph;
    const Variable x = graph.variable("x", random_tensor({3, 9, 11, 35}, 1));
    const Variable w = graph.variable("w", random_tensor({kernel, kernel, 35, 19}, 2));
    const Value y = conv2d(x, w, {.stride = stride, .padding = kernel / 2});
    const Value loss = weighted_sum(y);
    const Values results{y, grad(loss, x), grad(loss, w)};
    for (const Value result : results) {
      const Tensor rounded = in_bf16(graph, cpu_backend()).eval(result);
      const Tensor exact = Session(graph).eval(result);
      EXPECT_TRUE(close(rounded, in_bf16(graph, reference_backend()).eval(result)));
      EXPECT_TRUE(close(rounded, exact, 1e-2));
      EXPECT_FALSE(close(rounded, exact, 1e-4));
    }
  }
}

}  // namespace
}  // namespace gradus::test
