#include "nn/algebra.h"

#include <cmath>
#include <complex>

#include "base/table.h"
#include "models/layers.h"
#include "nn/algebra_init.h"
#include "nn/whitening.h"
#include "ops/channels.h"
#include "support/support.h"

namespace gradus::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

GRADUS_ON_EACH_BACKEND(Algebras);

const Algebra& algebra(std::string_view name) { return *find_named(algebras(), name); }

Value row(const Graph& graph, const std::vector<float>& numbers) {
  return constant(graph, Tensor::of(numbers, {1, std::ssize(numbers)}));
}

TEST_P(Algebras, MultiplyWithTheInputOnTheLeft) {
  const auto product = [&](std::string_view name, const std::vector<float>& x, const std::vector<float>& w) {
    return eval(matmul(row(graph, x), real_kernel(algebra(name), row(graph, w))));
  };
  EXPECT_THAT(product("complex", {1, 2}, {3, 4}), ElementsAre(-5, 10));
  EXPECT_THAT(product("quaternion", {1, 2, 3, 4}, {5, 6, 7, 8}), ElementsAre(-60, 12, 30, 24));
  EXPECT_THAT(product("geometric", {1, 2, 3, 4, 5, 6, 7, 8}, {9, 10, 11, 12, 13, 14, 15, 16}),
              ElementsAre(-272, -172, 246, -200, 218, -100, 190, 192));
}

TEST(AlgebraTables, AreAssociative) {
  for (const Algebra& numbers : algebras()) {
    const int64_t n = numbers.components;
    for (int64_t i = 0; i < n * n * n; ++i) {
      const Algebra::Term ab = numbers.product(i / n / n, i / n % n);
      const Algebra::Term bc = numbers.product(i / n % n, i % n);
      const Algebra::Term left = numbers.product(ab.component, i % n);
      const Algebra::Term right = numbers.product(i / n / n, bc.component);
      EXPECT_EQ(std::pair(ab.sign * left.sign, left.component),
                std::pair(bc.sign * right.sign, right.component));
    }
  }
}

TEST_P(Algebras, AConvolutionIsTheSumOfThoseOfItsComponents) {
  for (const Algebra& numbers : algebras().subspan(1)) {
    for (const int64_t groups : {1, 3}) {
      const int64_t n = numbers.components;
      const ConvOptions options{.padding = 1, .groups = groups};
      const Value x = constant(graph, random_tensor({2, 3, 4, 3 * n}, 1));
      const Value w = constant(graph, random_tensor({3, 3, 3 / groups, 3 * n}, 2));
      Values y(n, constant(graph, 0.0));
      for (int64_t i = 0; i < n * n; ++i) {
        const auto [sign, k] = numbers.product(i / n, i % n);
        y[k] = y[k] + sign * conv2d(deinterleave(x, n)[i / n], deinterleave(w, n)[i % n], options);
      }
      EXPECT_TRUE(
          close(open().eval(conv2d(x, real_kernel(numbers, w), options)), open().eval(interleave(y, n))));
    }
  }
}

TEST_P(Algebras, ConvertToRealChannels) {
  const Value x = row(graph, {1, -2, 2, -4, 0, 0, 0, 0});
  const auto converted = [&](const char* conversion) {
    return from_algebra(algebra("quaternion"), x, conversion);
  };
  const auto near = [](const std::vector<float>& numbers) { return Pointwise(FloatNear(1e-5), numbers); };
  EXPECT_THAT(eval(converted("basic")), ElementsAre(1, 0));
  EXPECT_THAT(eval(converted("concat")), ElementsAre(1, 0, -2, 0, 2, 0, -4, 0));
  EXPECT_THAT(eval(converted("max_pool")), ElementsAre(2, 0));
  EXPECT_THAT(eval(converted("avg_pool")), ElementsAre(-0.75, 0));
  EXPECT_THAT(eval(converted("norm_1")), near({9, 0}));
  EXPECT_THAT(eval(converted("norm_2")), near({5, 0}));
  EXPECT_THAT(eval(converted("norm_inf")), ElementsAre(4, 0));
  EXPECT_THAT(eval(grad(sum(converted("norm_2")), x)), near({0.2, -0.4, 0.4, -0.8, 0, 0, 0, 0}));
  EXPECT_THAT(eval(grad(sum(converted("norm_inf")), x)), ElementsAre(0, 0, 0, -1, 0, 0, 0, 0));
}

TEST_P(Algebras, ConvertFromAPixel) {
  const auto entered = [&](const char* conversion) {
    const ModelOptions options{.algebra = {.numbers = &algebra("quaternion"), .entry = conversion}};
    Assembly assembly;
    return eval(Layers(Scope(graph), options, assembly).begin(reshape(row(graph, {1, 2, 3}), {1, 1, 1, 3})));
  };
  EXPECT_THAT(entered("basic"), ElementsAre(1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0));
  EXPECT_THAT(entered("joint"), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(entered("grayscale"), ElementsAre(FloatNear(1.8149, 1e-6), 1, 2, 3));
}

TEST_P(Algebras, TheComplexWhiteningMatrixIsTheInverseSquareRoot) {
  const Value covariance = reshape(row(graph, {2, 1, 1, 2}), {1, 1, 2, 2, 1});
  EXPECT_THAT(eval(whitening_matrix(covariance, 1e-4)),
              Pointwise(FloatNear(1e-6), {0.788675, -0.211325, -0.211325, 0.788675}));
}

TEST_P(Algebras, WhiteningLeavesUncorrelatedComponents) {
  for (const int64_t n : {2, 4, 8}) {
    const Value mixing = constant(graph, random_tensor({n, n}, 1)) +
                         3 * one_hot(range(graph, 0, static_cast<double>(n), 1, i32), n);
    const Value x = reshape(matmul(constant(graph, random_tensor({60, n}, 2)), mixing) + 5, {4, 3, 5, n});
    const Scope scope = Scope(graph, {.training = true})[static_cast<int>(n)];
    const BatchNormLayer layer{.momentum = 1, .epsilon = 1e-4};
    const Value y = whitening_norm(scope, x, n, layer);
    const Value rows = reshape(y, {60, n}) * std::sqrt(n);  // G starts as I / sqrt(n).
    Session session = open();
    EXPECT_TRUE(close(session.eval(matmul(transpose(rows, {1, 0}), rows) / 60),
                      session.eval(one_hot(range(graph, 0, n, 1, i32), n)), 1e-3));
    // The running figures are now the batch's.
    session.run({}, {scope.effect()});
    EXPECT_TRUE(
        close(session.eval(whitening_norm(Scope(graph)[static_cast<int>(n)], x, n, layer)), session.eval(y)));
  }
}

TEST_P(Algebras, EachNormGroupIsWhitenedAlone) {
  const Value x = constant(graph, random_tensor({4, 3, 3, 8}, 1));
  const Value grouped = whitening_norm(Scope(graph, {.training = true, .norm_group = 2}), x, 4, {});
  const Value alone = whitening_norm(Scope(graph, {.training = true}), slice(x, {{.start = 2}}), 4, {});
  EXPECT_TRUE(close(open().eval(slice(grouped, {{.start = 2}})), open().eval(alone)));
}

double mean_square(const Tensor& tensor) {
  double total = 0;
  for (const float number : tensor.values()) total += number * number;
  return total / static_cast<double>(tensor.values().size());
}

TEST(AlgebraInitializers, GiveTheMeanSquaredModulusOfTheirFans) {
  for (const Algebra& numbers : algebras().subspan(1)) {
    const int64_t n = numbers.components;
    const auto modulus = [&](const char* name, const Shape& shape, bool is_depthwise) {
      return static_cast<double>(n) *
             mean_square(algebra_initializer(numbers, name, is_depthwise)({f32, shape}, 1));
    };
    EXPECT_NEAR(modulus("he", {3, 3, 20, 40 * n}, false) * 180, 1, 0.05);
    EXPECT_NEAR(modulus("glorot", {3, 3, 20, 40 * n}, false) * 540, 1, 0.05);
    EXPECT_NEAR(modulus("glorot", {3, 3, 800, n}, true) * 18, 1, 0.05);
  }
}

TEST(AlgebraInitializers, IndependentFiltersAreSemiUnitary) {
  constexpr int64_t kTaps = 9;
  constexpr int64_t kFilters = 400;
  const Tensor tensor = algebra_initializer(algebra("complex"), "he_ind", false)({f32, {3, 3, 20, 40}}, 1);
  const std::span<const float> w = tensor.values();
  for (int64_t part = 0; part < 2; ++part) {
    double first = 0;
    double second = 0;
    for (size_t i = part; i < w.size(); i += 2) {
      first += w[i] / (kTaps * kFilters);
      second += w[i] * w[i] / (kTaps * kFilters);
    }
    EXPECT_NEAR((second - first * first) * 180, 1, 1e-4);
  }
  const auto overlap = [&](int64_t a, int64_t b) {
    const auto at = [&](int64_t i) { return std::complex<double>(w[2 * i], w[2 * i + 1]); };
    std::complex<double> total;
    for (int64_t i = 0; i < kFilters; ++i) total += std::conj(at(a * kFilters + i)) * at(b * kFilters + i);
    return std::abs(total);
  };
  // The two parts are scaled apart, which leaves a little. Without the SVD it would be 0.75.
  for (int64_t i = 0; i < kTaps * kTaps; ++i)
    EXPECT_NEAR(overlap(i / kTaps, i % kTaps) / overlap(0, 0), i / kTaps == i % kTaps ? 1 : 0, 0.01);
}

}  // namespace
}  // namespace gradus::test
