#include "support/support.h"

namespace gradus::test {
namespace {

TEST(Graph, FindsNodesByName) {
  const Graph graph;
  const Value doubled = (graph.placeholder("x") * 2).named("doubled");
  EXPECT_TRUE(graph.find("doubled").value_or(Value()).is(doubled));
  EXPECT_FALSE(graph.find("tripled"));
  EXPECT_FALSE(graph.find_variable("x"));
  EXPECT_THAT(error_of([&] { graph.placeholder("doubled"); }), HasSubstr("the name \"doubled\" is taken"));
}

TEST(Graph, AWrongShapeIsReportedAtTheLineThatBuiltIt) {
  const Graph graph;
  const Value x = graph.placeholder("x", {f32, {kBatch, 3, 32, 32}});
  const Value w = graph.variable("w", {f32, {7, 7, 3, 64}}, init::zeros());
  const std::string line = std::to_string(__LINE__ + 1);
  const std::string message = error_of([&] { conv2d(x, w); });
  EXPECT_EQ(message,
            "conv2d (graph_test.cc:" + line +
                "): input \"x\" f32 [batch, 3, 32, 32] has 32 channels, but weight \"w\" f32 [7, 7, 3, 64] "
                "with groups=1 takes 3\n"
                "  fix: images are [N, H, W, C]; if yours are [N, C, H, W], use transpose(x, {0, 2, 3, 1})");
}

TEST(Graph, EachKindOfMistakeNamesTheCallersFileAndTheCause) {
  const Graph graph;
  const Value x = graph.placeholder("x", {f32, {kBatch, 6}});
  const Value image = graph.placeholder("image", {f32, {1, 2, 2, 3}});
  const Value count = graph.placeholder("count", {i32, {}});
  const Graph other;
  const std::vector<std::pair<std::function<void()>, std::string>> mistakes{
      {[&] { x + constant(graph, {1, 2}); }, "[batch, 6] and [2] do not broadcast"},
      {[&] { x + zeros(graph, {f32, {4, 6}}); }, "do not broadcast"},
      {[&] { x + count; }, "differ in type"},
      {[&] { count + 0.5; }, "0.5 is not an i32"},
      {[&] { count / 2; }, "takes f32"},
      {[&] { x + other.placeholder("y"); }, "different graphs"},
      {[&] { relu(Value()); }, "empty Value"},
      {[&] { matmul(x, x); }, "do not match the rows"},
      {[&] { reshape(x, {kBatch, 4}); }, "cannot become [batch, 4]"},
      {[&] { reshape(x, {-1}); }, "cannot become"},
      {[&] { reshape(image, {5, -1}); }, "cannot become"},
      {[&] { slice(x, {{.stop = 1}}); }, "is the open batch"},
      {[&] { slice(x, {{}, {4, 2}}); }, "is empty"},
      {[&] { transpose(x, {0, 0}); }, "each axis"},
      {[&] { sum(x, {2}); }, "has no axis 2"},
      {[&] { mean(x, {1, -1}); }, "named twice"},
      {[&] { max_pool(x); }, "takes [N, H, W, C]"},
      {[&] { avg_pool(image, {.kernel = 3}); }, "does not fit"},
      {[&] { avg_pool(image, {.stride = 0}); }, "the stride is 0 x 0"},
      {[&] { cross_entropy(x, count); }, "one i32 label each"},
      {[&] { grad(x, x); }, "takes a scalar"},
      {[&] { assign(graph.variable("v", 1.0), x); }, "cannot take"},
      {[&] { dense(Scope(graph), image, {.features = 2}); }, "use flatten(x)"}};
  for (const auto& [mistake, cause] : mistakes) {
    EXPECT_THAT(error_of(mistake), testing::AllOf(HasSubstr("(graph_test.cc:"), HasSubstr(cause)));
  }
}

TEST(Tensor, RefusesWhatItCannotHoldOrGive) {
  EXPECT_THAT(error_of([] { Tensor::of({1, 2, 3}, {2, 2}); }),
              HasSubstr("3 values cannot fill the shape [2, 2]"));
  EXPECT_THAT(error_of([] { Tensor({f32, {kBatch}}); }), HasSubstr("open size"));
  EXPECT_THAT(error_of([] { Tensor({f32, {1 << 30, 1 << 30, 1 << 30}}); }), HasSubstr("more than 2^40"));
  EXPECT_THAT(error_of([] { Tensor(1).item(); }), HasSubstr("cannot be read as f32"));
  EXPECT_THAT(error_of([] { Tensor::of({1, 2}).item(); }), HasSubstr("is not one number"));
}

TEST(Initializers, HaveTheirStatedSpread) {
  const auto expect = [](const Initializer& initializer, double variance, double bound) {
    double squares = 0;
    double largest = 0;
    const Tensor weight = initializer({f32, {3, 3, 50, 200}}, 1);
    for (const double value : weight.values()) {
      squares += value * value;
      largest = std::max(largest, std::abs(value));
    }
    EXPECT_NEAR(squares / 90000, variance, 0.015 * variance);
    EXPECT_LE(largest, bound);
  };
  expect(init::lecun_normal(), 1.0 / 450, 2 / 0.8796 / std::sqrt(450));
  expect(init::fan_out_normal(), 2.0 / 1800, 1);
  expect(init::fan_in_uniform(), 1.0 / 450 / 3, 1.000001 / std::sqrt(450));
}

TEST(Initializers, DependOnTheSeedAndTheNameButNotOnTheOrder) {
  const auto first_value = [](uint64_t seed, const std::vector<std::string>& names) {
    const Graph graph(seed);
    Values variables;
    for (const std::string& name : names)
      variables.push_back(graph.variable(name, {f32, {4}}, init::normal(1)));
    return Session(graph).eval(variables.back()).to_vector();
  };
  EXPECT_EQ(first_value(0, {"a"}), first_value(0, {"b", "a"}));
  EXPECT_NE(first_value(0, {"a"}), first_value(0, {"b"}));
  EXPECT_NE(first_value(0, {"a"}), first_value(1, {"a"}));
}

}  // namespace
}  // namespace gradus::test
