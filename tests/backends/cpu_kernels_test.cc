#include <rapidcheck.h>

#include <bit>
#include <cmath>

#include "backends/cpu/backend.h"
#include "backends/cpu/kernels/large_product.h"
#include "backends/cpu/limits.h"
#include "base/random.h"
#include "support/support.h"

namespace gradus::test {
namespace {

int64_t between(int64_t low, int64_t high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }
int any_threads() { return static_cast<int>(between(1, 5)); }
Size2d any_size(int64_t low, int64_t high) { return {between(low, high), between(low, high)}; }

void expect_agreement(const std::vector<Shape>& inputs, const std::function<Value(const Values&)>& build) {
  const testing::AssertionResult verdict = backends_agree(inputs, build, any_threads());
  if (!verdict) RC_FAIL(verdict.message());
}

/// The names that the profile gives to the kernels of a value, one to a line.
std::string kernels_of(Value y) {
  const BackendResources resources{std::make_shared<ThreadPool>(2)};
  resources.profile->recording = true;
  Session(y.graph(), cpu_backend_on(resources)).eval(y);
  std::string names;
  for (const auto& [name, row] : resources.profile->rows) names += name + "\n";
  return names;
}

/// A convolution with what begins a batch norm, which allows it Winograd's large tiles.
Value normalized_convolution(const Values& in, const ConvOptions& options) {
  const Value y = conv2d(in[0], in[1], options);
  return y - stop_gradient(slice(y, {{}, {.stop = 1}, {.stop = 1}}));
}

TEST(CpuKernels, AnyConvolutionAgreesWithTheReference) {
  EXPECT_TRUE(rc::check([] {
    const ConvOptions options{any_size(1, 3),
                              {any_size(0, 3), any_size(0, 3)},
                              any_size(1, 2),
                              between(0, 2) == 0 ? between(2, 5) : 1};
    const Shape w{between(1, 4), between(1, 4), between(1, 20), between(1, 20) * options.groups};
    const Shape x{between(1, 3), between(2 * w[0] - 1, 13), between(2 * w[1] - 1, 13), w[2] * options.groups};
    expect_agreement({x, w}, [&](const Values& in) { return conv2d(in[0], in[1], options); });
  }));
}

TEST(CpuKernels, AnyDepthwiseConvolutionAgreesWithTheReference) {
  EXPECT_TRUE(rc::check([] {
    const ConvOptions options{any_size(1, 3),
                              {any_size(0, 3), any_size(0, 3)},
                              any_size(1, 2),
                              between(0, 9) == 0 ? 256 : between(2, 90)};
    const Shape w{between(1, 7), between(1, 7), 1, options.groups};
    const Shape x{between(1, 3), between(2 * w[0] - 1, 19), between(2 * w[1] - 1, 19), options.groups};
    expect_agreement({x, w}, [&](const Values& in) { return conv2d(in[0], in[1], options); });
  }));
}

TEST(CpuKernels, TheUsualDepthwiseConvolutionsAgreeWithTheReference) {
  EXPECT_TRUE(rc::check([] {
    const ConvOptions options{any_size(1, 2), {any_size(0, 9), any_size(0, 4)}, 1, between(2, 40)};
    const Shape w{between(1, 7), 2 * between(1, 3) + 1, 1, options.groups};
    const Shape x{between(1, 2), between(w[0], 9), between(w[1], 33), options.groups};
    expect_agreement({x, w}, [&](const Values& in) { return conv2d(in[0], in[1], options); });
  }));
}

TEST(CpuKernels, AnyThreeByThreeConvolutionAgreesWithTheReference) {
  EXPECT_TRUE(rc::check([] {
    const ConvOptions options{.padding = {any_size(0, 3), any_size(0, 3)}};
    const Shape w{3, 3, between(8, 35), between(8, 35)};
    const Shape x{between(1, 4), between(3, 14), between(3, 14), w[2]};
    expect_agreement({x, w}, [&](const Values& in) { return conv2d(in[0], in[1], options); });
  }));
}

TEST(CpuKernels, LargeTilesAgreeWithTheReferenceHoweverFarTheyReachOutOfTheImage) {
  Random random(0);
  for (int round = 0; round < 60; ++round) {
    const int64_t taps = 2 + round % 3;
    const bool is_wide = round >= 57;
    const auto channels = [&] {
      return is_wide ? 259 + random.below(9) : (taps == 2 ? 32 : 8) + random.below(12);
    };
    const auto side = [&] { return taps + 2 + random.below(is_wide ? 2 : 12); };
    const auto padding = [&] { return Size2d(random.below(taps + 1), random.below(is_wide ? 1 : taps + 1)); };
    const ConvOptions options{.padding = {padding(), padding()}};
    const Shape w{taps, taps, channels(), channels()};
    const Shape x{is_wide ? 1 : 1 + random.below(4), side(), side(), w[2]};
    const auto convolve = [&](const Values& in) { return normalized_convolution(in, options); };
    EXPECT_TRUE(backends_agree({x, w}, convolve, 1 + round % 4)) << round;
  }
}

TEST(CpuKernels, AStridedConvolutionSplitIntoPhasesAgreesWithTheReference) {
  for (const auto& [x, w, padding] : std::vector<std::tuple<Shape, Shape, Padding>>{
           {{2, 48, 36, 3}, {7, 7, 3, 64}, 3},
           {{3, 36, 30, 5}, {5, 5, 5, 70}, {Size2d(1, 2), Size2d(2, 1)}},
           {{7, 40, 40, 83}, {3, 3, 83, 95}, {Size2d(0, 1), Size2d(1, 0)}}}) {
    const auto convolve = [own = padding](const Values& in) {
      return normalized_convolution(in, {.stride = 2, .padding = own});
    };
    const Graph graph;
    EXPECT_THAT(kernels_of(convolve(
                    {graph.variable("x", random_tensor(x, 1)), graph.variable("w", random_tensor(w, 2))})),
                HasSubstr("Winograd"));
    EXPECT_TRUE(backends_agree({x, w}, convolve, 2));
  }
}

TEST(CpuKernels, ConvolutionsOfManyBlocksAgreeWithTheReference) {
  for (const auto& [x, w] : std::vector<std::pair<Shape, Shape>>{{{5, 30, 27, 9}, {3, 3, 9, 16}},
                                                                 {{2, 5, 6, 270}, {3, 3, 270, 75}},
                                                                 {{3, 33, 31, 3}, {7, 7, 3, 20}},
                                                                 {{3, 9, 9, 300}, {1, 1, 300, 70}},
                                                                 {{2, 4, 5, 256}, {3, 3, 256, 256}},
                                                                 {{2, 11, 9, 512}, {1, 1, 512, 270}}}) {
    EXPECT_TRUE(backends_agree(
        {x, w}, [](const Values& in) { return conv2d(in[0], in[1], {.padding = in[1].dim(0) / 2}); }, 3));
  }
}

TEST(CpuKernels, ConvolutionsWithLargeFiltersAgreeWithTheReference) {
  for (const auto& [x, w, options] : std::vector<std::tuple<Shape, Shape, ConvOptions>>{
           {{2, 5, 4, 251}, {3, 3, 251, 90}, {.stride = 2, .padding = 1}},
           {{1, 3, 5, 200}, {1, 1, 200, 1030}, {.stride = 2}},
           {{1, 4, 4, 70}, {2, 5, 70, 290}, {.stride = {1, 3}, .padding = 3, .dilation = {2, 1}}},
           {{1, 5, 3, 270}, {3, 3, 270, 253}, {.padding = 1}}}) {
    const auto convolve = [own = options](const Values& in) { return conv2d(in[0], in[1], own); };
    for (const int threads : {1, 6}) EXPECT_TRUE(backends_agree({x, w}, convolve, threads));
  }
}

// A ReLU tells zero from almost zero, and Adam scales up a gradient that is almost zero.
TEST(CpuKernels, WhatMeetsOnlyZerosInAConvolutionIsExactlyZero) {
  const Graph graph;
  const Shape shape{2, 12, 12, 16};
  const Value lit = less(constant(graph, random_tensor({2, 12, 12, 1}, 1)), -0.9);
  const Value w = graph.variable("w", random_tensor({3, 3, 16, 16}, 2));
  const Value y = conv2d(graph.variable("x", random_tensor(shape, 3)) * lit, w, {.padding = 1});
  const Value dw = grad(weighted_sum(y * less(constant(graph, random_tensor(shape, 4)), -0.9)), w);
  const Values masks{equal(y, 0), equal(dw, 0)};
  for (const Value zeros : masks) {
    Session reference(graph, reference_backend());
    EXPECT_GT(reference.eval(mean(zeros)).item(), 0.3);
    EXPECT_TRUE(close(Session(graph).eval(zeros), reference.eval(zeros)));
  }
}

TEST(CpuKernels, ALoopBetweenPointwiseConvolutionsAgreesWithTheReference) {
  const auto network = [](const Values& in) {
    return conv2d(silu(conv2d(in[0], in[1]) * in[2] + in[3]), in[4]);
  };
  Random random(0);
  for (int round = 0; round < 12; ++round) {
    const int64_t wide = round % 2 == 0 ? 8 * (3 + random.below(20)) : 21 + random.below(100);
    const Shape x{1 + random.below(3), 5 + random.below(20), 5 + random.below(20), 1 + random.below(20)};
    const std::vector<Shape> inputs{
        x, {1, 1, x[3], wide}, {x[0], 1, 1, wide}, {wide}, {1, 1, wide, 1 + random.below(20)}};
    const Graph graph;
    Values variables;
    for (const Shape& shape : inputs)
      variables.push_back(graph.variable(std::to_string(variables.size()), random_tensor(shape, 1)));
    EXPECT_THAT(kernels_of(network(variables)), testing::ContainsRegex("with conv2d.* with conv2d")) << round;
    EXPECT_TRUE(backends_agree(inputs, network, 1 + round % 3)) << round;
  }
}

TEST(CpuKernels, AnyMatmulAgreesWithTheReference) {
  EXPECT_TRUE(rc::check([] {
    const int64_t depth = between(1, 300);
    expect_agreement({{between(1, 70), depth}, {depth, between(1, 300)}},
                     [](const Values& in) { return matmul(in[0], in[1]); });
  }));
}

/// a b by the paired product, which only some CPUs would choose. With `turns`, both factors lie transposed.
std::vector<float> paired_product(const Tensor& a, const Tensor& b, bool turns = false) {
  const int64_t rows = a.shape()[turns ? 1 : 0];
  const int64_t depth = a.shape()[turns ? 0 : 1];
  const int64_t columns = b.shape()[turns ? 0 : 1];
  std::vector<float> c(rows * columns);
  std::vector<float> scratch(cpu::LargeProduct::scratch_floats(cpu::Arithmetic::paired));
  cpu::multiply(
      {rows, columns, depth, a.values().data(), turns ? 1 : depth, turns ? rows : 1, b.values().data(),
       turns ? 1 : columns, turns ? depth : 1, c.data(), columns, cpu::Arithmetic::paired},
      scratch.data());
  return c;
}

TEST(CpuKernels, APairedProductRoundsByTheNormsOfItsOwnRowAndColumn) {
  Random random(0);
  for (int round = 0; round < 8; ++round) {
    const bool turns = round % 2 == 1;
    const int64_t rows = 1 + random.below(45);
    const int64_t columns = 1 + random.below(round < 2 ? 900 : 70);
    const int64_t depth = 1 + random.below(round < 2 ? 70 : 900);
    const Tensor a = random_tensor(turns ? Shape{depth, rows} : Shape{rows, depth}, round);
    const Tensor b = random_tensor(turns ? Shape{columns, depth} : Shape{depth, columns}, round + 9);
    const auto left = [&](int64_t i, int64_t k) -> float& {
      return a.values()[turns ? k * rows + i : i * depth + k];
    };
    const auto right = [&](int64_t k, int64_t j) -> float& {
      return b.values()[turns ? j * depth + k : k * columns + j];
    };
    for (int64_t k = 0; k < depth; ++k) {  // The rows are all positive, and lines differ vastly in size.
      for (int64_t i = 0; i < rows; ++i)
        left(i, k) = std::ldexp(std::abs(left(i, k)), static_cast<int>(3 * i) - 75);
      for (int64_t j = 0; j < columns; ++j)
        right(k, j) = std::ldexp(right(k, j), static_cast<int>(j % 50) - 5);
    }
    for_each_instruction_set([&](const char* name) {
      const std::vector<float> c = paired_product(a, b, turns);
      for (int64_t at = 0; at < rows * columns; ++at) {
        double sum = 0;
        double row_squares = 0;
        double column_squares = 0;
        for (int64_t k = 0; k < depth; ++k) {
          const double x = left(at / columns, k);
          const double y = right(k, at % columns);
          sum += x * y;
          row_squares += x * x;
          column_squares += y * y;
        }
        ASSERT_NEAR(c[at], sum, 1e-6 * std::sqrt(row_squares * column_squares)) << round << " on " << name;
      }
    });
  }
}

TEST(CpuKernels, APairedProductKeepsZerosExactAndANanInItsRow) {
  const Tensor a = random_tensor({3, 100}, 1);
  const Tensor b = random_tensor({100, 1}, 2);
  for (int64_t k = 0; k < 100; ++k) {
    a.values()[k] = 0;
    (k % 5 < 2 ? a.values()[100 + k] : b.values()[k]) = 0;
  }
  a.values()[250] = NAN;
  for_each_instruction_set([&](const char* name) {
    const std::vector<float> c = paired_product(a, b);
    EXPECT_EQ(c[0], 0) << name;
    EXPECT_EQ(c[1], 0) << name;
    EXPECT_TRUE(std::isnan(c[2])) << name;
  });
}

TEST(CpuKernels, ProductsThatAreLargeEnoughToPairAgreeWithTheReference) {
  const auto dense = [](const Values& in) { return in[3] + gelu(matmul(in[0], in[1]) + in[2]); };
  EXPECT_TRUE(backends_agree({{2, 53, 101}, {101, 99}, {99}, {2, 53, 99}}, dense, 2));
  const auto strided = [](const Values& in) { return conv2d(in[0], in[1], {.stride = 2, .padding = 1}); };
  EXPECT_TRUE(backends_agree({{2, 13, 14, 97}, {3, 2, 97, 99}}, strided, 3));
}

TEST(CpuKernels, AMatmulThatIsSplitAlongItsDepthAgreesWithTheReference) {
  for (const int threads : {1, 2, 9}) {
    // The first is deep itself, and the second in the gradient of its left factor.
    for (const std::vector<Shape>& shapes :
         {std::vector<Shape>{{13, 1031}, {1031, 37}}, {{3, 5, 21}, {21, 1100}}})
      EXPECT_TRUE(backends_agree(shapes, [](const Values& x) { return matmul(x[0], x[1]); }, threads));
  }
}

TEST(CpuKernels, AnyBatchedMatmulAgreesWithTheReference) {
  EXPECT_TRUE(rc::check([] {
    const Shape a{between(1, 3), between(1, 3), between(1, 30), between(1, 40)};
    const Shape b{between(0, 1) == 0 ? 1 : a[1], a[3], between(1, 70)};
    expect_agreement({a, b}, [](const Values& in) { return matmul(in[0], in[1]); });
  }));
}

TEST(CpuKernels, EachEpilogueAgreesWithTheReference) {
  Random random(0);
  for (int steps = 0; steps < 16; ++steps) {
    const Shape x{2, 1 + random.below(20), 1 + random.below(200)};
    const int64_t columns = 1 + random.below(700);
    const auto dense = [&](const Values& in) {
      Value y = matmul(in[0], in[1]);
      if ((steps & 1) != 0) y = y + in[2];
      if ((steps & 2) != 0) y = gelu(y);
      if ((steps & 4) != 0) y = in[2] * y;
      return (steps & 8) != 0 ? in[3] + y : y;
    };
    EXPECT_TRUE(backends_agree({x, {x[2], columns}, {columns}, {2, x[1], columns}}, dense, 1 + steps % 3))
        << steps;
  }
}

TEST(CpuKernels, AttentionAgreesWithTheReferenceAtRandomSizes) {
  Random random(0);
  for (int round = 0; round < 12; ++round) {
    const int64_t heads = 1 + random.below(3);
    const bool is_long = round % 4 == 0;
    const Shape qkv{2, 1 + random.below(20) + (is_long ? 75 : 0),
                    3 * heads * (1 + random.below(is_long ? 9 : 70))};
    EXPECT_TRUE(backends_agree(
        {qkv}, [&](const Values& in) { return attention(in[0] * 2, heads); }, 1 + round % 3))
        << round;
  }
}

TEST(CpuKernels, LayerNormAgreesWithTheReferenceAtRandomSizes) {
  Random random(0);
  for (int round = 0; round < 12; ++round) {
    const int64_t length = 8 + random.below(100);
    const Shape x{1 + random.below(8), 1 + random.below(100), length};
    EXPECT_TRUE(backends_agree(
        {x, {length}, {length}}, [](const Values& in) { return layer_norm(in[0] + 2, in[1], in[2]); },
        1 + round % 3))
        << round;
  }
}

TEST(CpuKernels, GeluIsExactToTheRoundingOfItsInput) {
  const Graph graph;
  const Value x = graph.variable("x", Session(graph).eval(linspace(graph, -12, 12, 4801)));
  const Values ys{gelu(x), grad(sum(gelu(x)), x)};
  for (const Value y : ys) {
    const std::vector<float> truth = Session(graph, reference_backend()).eval(y).to_vector();
    for_each_instruction_set([&](const char* name) {
      const std::vector<float> ours = Session(graph).eval(y).to_vector();
      for (size_t i = 0; i < truth.size(); ++i)
        ASSERT_NEAR(ours[i], truth[i], 3e-7 * std::fmax(1, truth[i])) << name;
    });
  }
}

TEST(CpuKernels, AnyPoolingAgreesWithTheReference) {
  EXPECT_TRUE(rc::check([] {
    const Size2d kernel = any_size(1, 4);
    const auto side = [&] { return Size2d(between(0, kernel.height - 1), between(0, kernel.width - 1)); };
    const PoolOptions options{kernel, any_size(1, 5), {side(), side()}};
    const Shape x{between(1, 3), between(4, 40), between(4, 40), between(1, 35)};
    // Rounded down, the values tie often.
    expect_agreement({x}, [&](const Values& in) {
      const Value tied = in[0] - stop_gradient(in[0]) + floor(in[0] * 2);
      return max_pool(tied, options) + avg_pool(in[0], options);
    });
  }));
}

TEST(CpuKernels, LoopsOfManyTilesAgreeWithTheReference) {
  const std::vector<std::pair<Shape, Shape>> cases{{{3, 41, 43, 24}, {3, 1, 1, 24}},
                                                   {{37, 9001}, {9001}},
                                                   {{37, 9001}, {37, 1}},
                                                   {{20011, 3}, {3}},
                                                   {{70001}, {}},
                                                   {{3, 50, 7, 70}, {50, 1, 70}}};
  for (const auto& [large, small] : cases) {
    EXPECT_TRUE(backends_agree(
        {large, small}, [](const Values& in) { return relu(in[0] - in[1]) * max(in[0], {0}) + in[1]; }, 3));
  }
}

// A value may be computed in one kind of loop, and for the backward pass again in the other.
TEST(CpuKernels, ACompiledLoopGivesTheInterpretersBits) {
  const auto results = [](int64_t length) {
    const Graph graph;
    const Tensor numbers = random_tensor({length}, 1);
    for (int64_t i = 0; i < length; ++i) numbers.values()[i] = static_cast<float>(i % 4096 - 2048) / 19;
    std::ranges::copy(std::array{NAN, INFINITY, -INFINITY, -0.0F, 1e-30F, -3e38F}, numbers.values().begin());
    const Value x = graph.variable("x", numbers);
    std::vector<uint32_t> bits;
    for (const Value y :
         Values{sigmoid(x), relu(x), relu6(x * 0.3 + 1), where(x, 2 - x, x / 7), 3 / sqrt(square(x))}) {
      EXPECT_EQ(kernels_of(y).find("interpreted") == std::string::npos,
                length % 8 == 0 && cpu::vector_lanes() >= 8);
      for (const float value : Session(graph).eval(y).to_vector())
        bits.push_back(std::isnan(value) ? 1 : std::bit_cast<uint32_t>(value));
      bits.resize(bits.size() / 4096 * 4096);
    }
    return bits;
  };
  for_each_instruction_set([&](const char* name) { EXPECT_EQ(results(4096), results(4097)) << name; });
}

TEST(CpuKernels, ALoopWithMoreTensorsThanRegistersAgreesWithTheReference) {
  for (const Shape& shape : {Shape{3, 67, 48}, {5, 4104}}) {
    std::vector<Shape> inputs(8, shape);
    inputs.resize(16, {shape.back()});
    const auto mix = [](const Values& in) {
      Value y = in[0];
      for (size_t i = 0; i < 8; ++i) y = y * in[8 + i] + in[i];
      return y;
    };
    EXPECT_TRUE(backends_agree(inputs, mix, 2));
  }
}

TEST(CpuKernels, SumsThatAreSplitByColumnsAgreeWithTheReference) {
  const auto normalize = [](const Values& in) {
    return batch_norm(in[0], batch_moments(in[0], 40), in[1], in[1]);
  };
  EXPECT_TRUE(backends_agree({{70, 3, 1003}, {1003}}, normalize, 5));
}

TEST(CpuKernels, FunctionsHandleEveryKindOfFloat) {
  const Graph graph;
  for (const float value : {0.0F, 1e-30F, -1e-6F, 0.9F, -1.1F, 30.0F, 88.0F, 89.0F, -80.0F, -200.0F, 1e6F,
                            -3e38F, INFINITY, -INFINITY, NAN}) {
    const Value x = graph.variable(testing::PrintToString(value), value);
    const Values ys{exp(x),   expm1(x), log(x),        sqrt(x),       sin(x),
                    cos(x),   tanh(x),  sigmoid(x),    relu(x),       relu6(x),
                    floor(x), abs(x),   maximum(x, 1), minimum(1, x), max(broadcast_to(x, {70}))};
    for (const Value y : ys) {
      const Tensor truth = Session(graph, reference_backend()).eval(y);
      const double tolerance = 1e-6 * std::fmin(1, std::abs(truth.item()));  // Relative, however small.
      for_each_instruction_set([&](const char* name) {
        EXPECT_TRUE(close(Session(graph).eval(y), truth, tolerance)) << value << " on " << name;
      });
    }
  }
}

TEST(CpuKernels, ARunRepeatsBitForBit) {
  const Graph graph;
  const Scope scope(graph, {.training = true});
  const Value x = constant(graph, random_tensor({16, 20, 20, 8}, 1));
  const Value y = batch_norm(scope["norm"], conv2d(scope["first"], x, {.channels = 16, .kernel = 3}));
  const Value loss =
      weighted_sum(conv2d(scope["second"], relu(y), {.channels = 8, .kernel = 3, .stride = 2}));
  const Value gradient = grad(loss, scope.parameters()[0]);
  const Tensor first = Session(graph, cpu_backend({5})).eval(gradient);
  for (int round = 0; round < 10; ++round) EXPECT_EQ(Session(graph, cpu_backend({5})).eval(gradient), first);
}

}  // namespace
}  // namespace gradus::test
