#include "backends/devices.h"
#include "backends/xla/backend.h"
#include "backends/xla/module.h"
#include "backends/xla/palette.h"
#include "base/files.h"
#include "ops/primitives.h"
#include "passes/precision.h"
#include "runtime/backend.h"
#include "support/support.h"

namespace gradus::test {
namespace {

using testing::Not;

Program program_for(Value output, const Effect& effect = {}) {
  Program request{.outputs = {GraphData::id(output)}};
  for (const auto& [variable, value] : effect.assignments)
    request.stores.push_back({GraphData::id(variable), GraphData::id(value)});
  return extract(GraphData::of(output), request, 0);
}

// Where there is a plugin, Primitive.BackendsAgree also runs them.
TEST(XlaModule, EveryOpIsPrinted) {
  for (const OpDef* op : primitives()) {
    for (const Sample& sample : op->samples()) {
      const Graph graph;
      Values xs;
      for (const Shape& shape : sample.inputs)
        xs.push_back(graph.variable("x" + std::to_string(xs.size()), {f32, shape}, init::zeros()));
      EXPECT_THAT(xla::Module(program_for(sample.build(xs))).text, HasSubstr("func.return")) << op->name;
    }
  }
}

TEST(XlaModule, OnlyAVariableThatIsAssignedIsDonated) {
  const Graph graph;
  const Variable kept = graph.variable("kept", {f32, {3}}, init::ones());
  const Variable moved = graph.variable("moved", {f32, {}}, init::ones());
  EXPECT_THAT(
      xla::Module(program_for(kept * moved, assign(moved, moved + 1))).text,
      testing::ContainsRegex(
          R"(main\(%leaf[0-9]+: tensor<3xf32> .., %leaf[0-9]+: tensor<f32> .tf.aliasing_output = 1 )"));
}

TEST(XlaModule, Fp32AsksForTheHighestPrecisionAndBf16ForItsOwnType) {
  const Graph graph;
  const Value x = graph.variable("x", {f32, {1, 2, 2, 2}}, init::ones());
  const Values products{matmul(flatten(x), reshape(x, {8, 1})), conv2d(x, x, {})};
  for (const Value y : products) {
    EXPECT_THAT(xla::Module(program_for(y)).text,
                testing::AllOf(HasSubstr("HIGHEST"), Not(HasSubstr("DEFAULT"))));
    EXPECT_THAT(xla::Module(multiply_in_bf16(program_for(y))).text, HasSubstr("xbf16>"));
  }
}

// The names and types are those that PJRT_Client_Create expects in XLA's pjrt_c_api_gpu_internal.cc.
TEST(XlaPlugin, AGpusMemoryGrowsOnDemandUnlessItIsReserved) {
  using Options = decltype(xla::Plugin::options);
  const xla::Driver driver{true, 13, {80, 80, 80}};
  EXPECT_EQ(xla::Plugin::nvidia(driver, {"plugin.so"}, 0, 2).options,
            (Options{{"preallocate", false}, {"memory_fraction", 0.9F}, {"visible_devices", Shape{0, 1}}}));
  EXPECT_EQ(xla::Plugin::nvidia(driver, {"plugin.so", true, 0.25}, 2, 1).options,
            (Options{{"preallocate", true}, {"memory_fraction", 0.25F}, {"visible_devices", Shape{2}}}));
}

TEST(XlaBackend, InBf16AProductIsThatOfTheCpuRoundedOnce) {
  if (xla::missing_from_build()) GTEST_SKIP() << "this build has no PJRT";
  const Graph graph;
  // 259 rounds to 260, and 260 + 3 to 264.
  const Value y = matmul(graph.variable("x", Tensor::of({259, 3}, {1, 2})), ones(graph, {f32, {2, 1}}));
  EXPECT_EQ(Session(graph, with_pass(cpu_backend(), multiply_in_bf16)).eval(y).item(), 263);
  EXPECT_EQ(Session(graph, with_pass(xla_under_test(), multiply_in_bf16)).eval(y).item(), 264);
}

TEST(XlaBackend, InBf16AFeatureMapThatIsReadTwiceIsRoundedAndASumIsNot) {
  if (xla::missing_from_build()) GTEST_SKIP() << "this build has no PJRT";
  const Graph graph;
  const Variable x = graph.variable("x", {f32, {1, 1, 2, 1}}, init::constant(256));
  // From 256 to 512, bf16 has the even numbers.
  const Value map = conv2d(x, ones(graph, {f32, {1, 1, 1, 1}}), {}) + 1.5;
  Session session(graph, with_pass(xla_under_test(), multiply_in_bf16));
  EXPECT_EQ(session.eval(sum(map)).item(), 515);
  EXPECT_EQ(session.eval(sum(map) + max(map) + 0.25).item(), 3 * 258 + 0.25);
}

TEST(XlaBackend, OfEqualMaximaTheFirstGetsTheGradient) {
  if (xla::missing_from_build()) GTEST_SKIP() << "this build has no PJRT";
  const Graph graph;
  const Variable x = graph.variable("x", {f32, {1, 5, 4, 1}}, init::constant(-HUGE_VAL));
  for (const PoolOptions& window : {PoolOptions{.kernel = 3, .stride = 2, .padding = 1},
                                    {.kernel = 3, .stride = 1},
                                    {.kernel = {5, 4}, .stride = 1},
                                    {.kernel = 2, .stride = 3}}) {
    const Value gradient = grad(sum(max_pool(x, window)), x);
    EXPECT_EQ(Session(graph, xla_under_test()).eval(gradient),
              Session(graph, reference_backend()).eval(gradient));
  }
}

TEST(XlaBackend, ImagesArriveWithTheSameBitsPackedOrNot) {
  if (xla::missing_from_build()) GTEST_SKIP() << "this build has no PJRT";
  const Graph graph;
  const Value x = graph.placeholder("x", {f32, {kBatch, 40, 30, 3}});
  for (const int devices : {1, 2}) {
    if (devices == 2 && xla_device() != "xla") break;  // Only the CPU plugin is sure to have two.
    Session session(graph, device_backend(xla_device(), {.count = devices}));
    for (const auto& [images, levels] : {std::pair(18, 256), {19, 256}, {18, 257}}) {
      const Tensor fed = random_tensor({images, 40, 30, 3}, 1);
      for (float& number : fed.values())
        number = std::floor((number + 1) / 2 * static_cast<float>(levels)) / 7 - 3;
      ThreadPool pool(2);
      EXPECT_EQ(xla::Palette().encode(fed.values(), fed.shape(), pool), levels == 256);
      EXPECT_EQ(session.eval(x, {{x, fed}}), fed);
    }
  }
}

TEST(XlaBackend, QuantizedImagesArriveWithinHalfALevelOfTheirOwnRange) {
  if (xla::missing_from_build()) GTEST_SKIP() << "this build has no PJRT";
  for (const int64_t channels : {1, 2, 3, 4}) {
    const Graph graph;
    const Value x = graph.placeholder("x", {f32, {3, 17, 19, channels}});
    Session session(graph,
                    xla_backend(open_device(xla_device(), {}).xla, std::make_shared<ThreadPool>(2), true));
    const Tensor fed = random_tensor(x.shape(), 1);
    const std::span<float> numbers = fed.values();
    const int64_t length = std::ssize(numbers) / 3;
    // Each image and channel has its own range, and that of the first is empty.
    const auto reach = [&](int64_t i) {
      const int64_t image = i / length;
      return static_cast<float>(image * (1 + i % channels));
    };
    for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = numbers[i] * reach(i) + 5;
    const Tensor arrived = session.eval(x, {{x, fed}});
    EXPECT_NE(arrived, fed);
    for (int64_t i = 0; i < std::ssize(numbers); ++i)
      ASSERT_NEAR(arrived.values()[i], numbers[i], 1.001 * reach(i) / 255);
    for (const float strange : {NAN, INFINITY}) {
      numbers.back() = strange;
      EXPECT_EQ(session.eval(x, {{x, fed}}), fed);
    }
  }
}

TEST(XlaBackend, AFilterThatTakesPatchesGetsItsGradientFromOneProduct) {
  if (xla::missing_from_build()) GTEST_SKIP() << "this build has no PJRT";
  const Graph graph;
  const Variable x = graph.variable("x", random_tensor({2, 6, 8, 3}, 1));
  const Variable w = graph.variable("w", random_tensor({3, 2, 3, 5}, 2));
  const Value gradient =
      grad(sum(conv2d(x, w, {.stride = {3, 2}}) * constant(graph, random_tensor({2, 2, 4, 5}, 3))), w);
  EXPECT_THAT(xla::Module(program_for(gradient)).text, Not(HasSubstr("convolution")));
  EXPECT_THAT(Session(graph, xla_under_test()).eval(gradient).to_vector(),
              testing::Pointwise(testing::FloatNear(1e-5),
                                 Session(graph, reference_backend()).eval(gradient).to_vector()));
}

TEST(XlaPlugin, ItsCompilerIsTheOneThatPipPutBesideIt) {
  const TemporaryFolder packages;
  for (const char* package : {"cu13", "cuda_nvcc"}) {
    fs::create_directories(packages.path() / "nvidia" / package / "bin");
    write_file(packages.path() / "nvidia" / package / "bin/ptxas", "");
  }
  const auto compiler_of = [&](const char* plugin) {
    return xla::Plugin::nvidia({true, 13, {90}}, {packages.path() / "jax_plugins" / plugin / "plugin.so"}, 0,
                               1)
        .cuda_folder;
  };
  EXPECT_EQ(compiler_of("xla_cuda13"), packages.path() / "nvidia/cu13");
  EXPECT_EQ(compiler_of("xla_cuda12"), packages.path() / "nvidia/cuda_nvcc");
}

TEST(XlaClient, ItClosesWithItsLastSession) {
  if (xla::missing_from_build()) GTEST_SKIP() << "this build has no PJRT";
  xla::Plugin plugin = xla::Plugin::any();
  plugin.advice = "a client of this test's own";
  const Graph graph;
  const Variable x = graph.variable("x", {f32, {}}, init::ones());
  Session first(graph, xla_backend({xla::Client::open(plugin)}));
  Session second(graph, xla_backend({xla::Client::open(plugin)}));
  const std::weak_ptr<xla::Client> client = xla::Client::open(plugin);
  first.close();
  const Value two = x + 1;
  const Results unread = second.run({}, {two});
  EXPECT_FALSE(client.expired());
  second.close();
  EXPECT_TRUE(client.expired());
  EXPECT_EQ(unread[two].item(), 2);
}

}  // namespace
}  // namespace gradus::test
