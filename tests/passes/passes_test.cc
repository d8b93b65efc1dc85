#include <rapidcheck.h>

#include "passes/arena.h"
#include "passes/fusion.h"
#include "passes/simplify.h"
#include "support/support.h"

namespace gradus::test {
namespace {

TEST(Arena, BlocksInUseTogetherNeverOverlap) {
  EXPECT_TRUE(rc::check([](const std::vector<std::tuple<uint16_t, uint8_t, uint8_t>>& drawn) {
    std::vector<Block> blocks;
    blocks.reserve(drawn.size());
    for (const auto& [bytes, a, b] : drawn) blocks.push_back({bytes + 1, std::min(a, b), std::max(a, b)});
    const int64_t size = pack_blocks(blocks);
    for (const Block& a : blocks) {
      RC_ASSERT(a.offset % 64 == 0 && a.offset + a.bytes <= size);
      for (const Block& b : blocks) {
        RC_ASSERT(&a == &b || a.last_step < b.first_step || b.last_step < a.first_step ||
                  a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
      }
    }
  }));
}

TEST(Arena, AChainNeedsTwoBlocks) {
  std::vector<Block> blocks{{640, 0, 1}, {640, 1, 2}, {640, 2, 3}, {640, 3, 4}};
  EXPECT_EQ(pack_blocks(blocks), 1280);
}

int64_t passes_over(const Shape& shape, const Values& outputs) {
  Program request;
  for (const Value output : outputs) request.outputs.push_back(GraphData::id(output));
  const std::vector<Step> steps = fuse(simplify(extract(GraphData::of(outputs[0]), request, 0))).steps;
  return std::ranges::count_if(steps, [&](const Step& step) { return step.is_loop && step.shape == shape; });
}

TEST(Fusion, BatchNormWithAResidualAndReluTakesTwoPassesEachWay) {
  const Graph graph;
  const Shape shape{8, 5, 5, 16};
  const auto tensor = [&](const char* name) { return graph.variable(name, {f32, shape}, init::zeros()); };
  const Value x = tensor("x");
  const Value shortcut = tensor("shortcut");
  const Scope scope(graph, {.training = true});
  const Value y = relu(batch_norm(scope, x) + shortcut);
  EXPECT_EQ(passes_over(shape, {y}), 2);
  Values outputs = grad(sum(y * tensor("dy")), {x, shortcut, scope.parameters()[0], scope.parameters()[1]});
  outputs.push_back(y);
  EXPECT_LE(passes_over(shape, outputs), 4);
}

TEST(Fusion, AnOptimizerTakesOnePass) {
  const Graph graph;
  const Variable w = graph.variable("w", {f32, {50, 50}}, init::zeros());
  const Value g = graph.variable("g", w.type(), init::zeros());
  Values outputs;
  for (const Assignment& assignment :
       optim::apply(optim::adam(0.1, {.weight_decay = 0.1}), {{w, g}}).assignments) {
    outputs.push_back(assignment.value);
  }
  EXPECT_EQ(passes_over(w.shape(), outputs), 1);
}

}  // namespace
}  // namespace gradus::test
