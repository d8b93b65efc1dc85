#include <unistd.h>

#include <fstream>

#include "support/support.h"

namespace gradus::test {
namespace {

GRADUS_ON_EACH_BACKEND(Sessions);

TEST_P(Sessions, AssignmentsLandTogetherWhenTheRunEnds) {
  const Variable a = graph.variable("a", 1.0);
  const Variable b = graph.variable("b", 2.0);
  Session session = open();
  const Results before = session.run({}, {assign(a, b), assign(b, a), a});
  EXPECT_EQ(before[a].item(), 1);
  EXPECT_EQ(session.read(a).item(), 2);
  EXPECT_EQ(session.read(b).item(), 1);
}

TEST_P(Sessions, EachSessionHasItsOwnVariables) {
  const Variable v = graph.variable("v", 1.0);
  Session first = open();
  first.write(v, 5.0);
  EXPECT_EQ(first.eval(v + 1).item(), 6);
  EXPECT_EQ(open().read(v).item(), 1);
  first.initialize(v);
  EXPECT_EQ(first.read(v).item(), 1);
}

TEST_P(Sessions, ARunComputesOnlyWhatItsFetchesNeed) {
  const Value x = graph.placeholder("x");
  const Value y = graph.placeholder("y", {f32, {kBatch, 2}});
  const Variable unused = graph.variable(
      "unused", {}, [](const TensorType&, uint64_t) -> Tensor { throw Error("unused", "was made"); });
  const Value both = x * y + unused;
  Session session = open();
  EXPECT_EQ(session.eval(x * 2, {{x, 4.0}}).item(), 8);
  EXPECT_EQ(
      error_of([&] { session.eval(both, {{x, 4.0}}); }),
      "Session::run: the placeholder \"y\" f32 [batch, 2] has no feed\n  fix: add it to the run's feeds");
}

TEST_P(Sessions, OneGraphServesEveryBatchSize) {
  const Value x = graph.placeholder("x", {f32, {kBatch, 1, 2}});
  const Value average = mean(flatten(x), {0});
  const Value slope = grad(sum(average), x);
  Session session = open();
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(session.eval(average, {{x, Tensor::of({1, 2}, {1, 1, 2})}}).to_vector(), ElementsAre(1, 2));
    const Results two = session.run({{x, Tensor::of({1, 2, 3, 6}, {2, 1, 2})}}, {average, slope});
    EXPECT_THAT(two[average].to_vector(), ElementsAre(2, 4));
    EXPECT_THAT(two[slope].to_vector(), ElementsAre(0.5, 0.5, 0.5, 0.5));
  }
}

TEST_P(Sessions, TheGraphMayGrowWhileItIsOpen) {
  const Variable count = graph.variable("count", 0);
  const Effect increment = assign(count, count + 1);
  Session session = open();
  session.run({}, {increment});
  const Value large = graph.variable("large", {f32, {300, 300}}, init::ones());
  EXPECT_EQ(session.eval(max(matmul(large, large)) + cast(count, f32)).item(), 301);
  session.run({}, {increment});
  EXPECT_EQ(session.read(count).item<int32_t>(), 2);
}

TEST_P(Sessions, ResultsAndFeedsAreNeverWrittenOver) {
  const Value x = graph.placeholder("x");
  const Value y = x + 1;
  Session session = open();
  const Tensor fed = 1.0;
  const Results first = session.run({{x, fed}}, {y});
  const Tensor second = session.eval(y, {{x, 2.0}});
  session.eval(y, {{x, 3.0}});
  session.close();
  EXPECT_EQ(fed.item(), 1);
  EXPECT_EQ(first[y].item(), 2);
  EXPECT_EQ(second.item(), 3);
}

TEST_P(Sessions, MisuseIsAnErrorThatChangesNothing) {
  const Value x = graph.placeholder("x", {f32, {kBatch}});
  const Value y = graph.placeholder("y", {f32, {kBatch}});
  const Variable v = graph.variable("v", 1.0);
  const Graph other;
  Session session = open();
  const Tensor two = Tensor::of({1, 2});
  EXPECT_THAT(error_of([&] { session.eval(x, {{x, 1.0}}); }), HasSubstr("\"x\" f32 [batch] was fed f32 []"));
  EXPECT_THAT(error_of([&] { session.eval(x, {{x, Tensor::of<int32_t>({1})}}); }),
              HasSubstr("was fed i32 [1]"));
  EXPECT_THAT(error_of([&] { session.eval(x + y, {{x, two}, {y, Tensor::of({1})}}); }),
              HasSubstr("set the batch to 2"));
  EXPECT_THAT(error_of([&] { session.eval(x, {{x, two}, {x, two}}); }), HasSubstr("is fed twice"));
  EXPECT_THAT(error_of([&] { session.eval(v, {{v, 2.0}}); }), HasSubstr("is not a placeholder"));
  EXPECT_THAT(error_of([&] { session.eval(ones_like(x)); }), HasSubstr("needs a batch size"));
  EXPECT_THAT(error_of([&] { session.eval(constant(other, 1.0)); }), HasSubstr("another graph"));
  EXPECT_THAT(error_of([&] { session.run({}, {assign(v, v + 1), assign(v, v + 2)}); }),
              HasSubstr("assigned twice"));
  EXPECT_THAT(error_of([&] { session.run({}, {v})[x]; }), HasSubstr("was not fetched"));
  EXPECT_THAT(error_of([&] { session.write(v, two); }), HasSubstr("cannot take f32 [2]"));
  EXPECT_EQ(session.read(v).item(), 1);
  session.close();
  EXPECT_THAT(error_of([&] { session.read(v); }), HasSubstr("is closed"));
}

TEST(Session, ClosingGivesItsMemoryAndThreadsBack) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer keeps freed memory";
#endif
  const auto status = [](const std::string& field) {
    std::ifstream file("/proc/self/status");
    int64_t number = 0;
    for (std::string word; file >> word && word != field;) {
    }
    file >> number;
    return number;
  };
  const Graph graph;
  const Value v =
      graph.variable("v", {f32, {4096, 4096}}, init::ones());  // 64 MiB, and as much in the arena.
  const int64_t kibibytes = status("VmRSS:");
  const int64_t threads = status("Threads:");
  Session session(graph, cpu_backend({.threads = 3}));
  EXPECT_EQ(session.eval(max(slice(v * 2, {{.stop = 1}}))).item(), 2);
  EXPECT_GT(status("VmRSS:") - kibibytes, 120 << 10);
  EXPECT_EQ(status("Threads:"), threads + 2);
  session.close();
  EXPECT_LT(status("VmRSS:") - kibibytes, 8 << 10);
  // The kernel may count a thread for a moment after it was joined.
  for (int tries = 0; tries < 1000 && status("Threads:") != threads; ++tries) usleep(1000);
  EXPECT_EQ(status("Threads:"), threads);
}

}  // namespace
}  // namespace gradus::test
