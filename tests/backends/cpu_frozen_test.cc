#include "backends/cpu/frozen.h"
#include "base/random.h"
#include "support/support.h"

namespace gradus::test {
namespace {

/// Seeded layers with constant weights, of each kind whose kernel packs them.
Value frozen_network(Value images, Random& random) {
  const auto weights = [&](const Shape& shape) {
    return constant(images.graph(), random_tensor(shape, random.bits())) /
           std::sqrt(element_count(shape) / shape.back());
  };
  Value x = images;
  for (const int64_t taps : {3, 3, 1, 1, 5}) {
    const int64_t channels = 3 + random.below(70);
    x = conv2d(x, weights({taps, taps, x.dim(3), channels}),
               {.stride = 1 + random.below(4) / 3, .padding = taps / 2});
    x = relu(x * weights({channels}) + weights({channels}));
  }
  x = reshape(x, {kBatch, x.dim(1) * x.dim(2), x.dim(3)});
  const Value up = weights({x.dim(2), 200 + random.below(200)});
  const Value hidden = gelu(matmul(x, up) + weights({up.dim(1)}));
  x = x + matmul(hidden, transpose(up, {1, 0})) * 0.2;
  // These weights are also read as they are, so they must outlive their packing.
  const Value last = weights({x.dim(2), 7});
  return matmul(mean(x, {1}), last) + sum(reshape(mean(x, {1}), {kBatch, x.dim(2), 1}) * last, {1});
}

TEST(CpuFrozenPass, GivesTheReferencesResultsAtEveryBatchSize) {
  for (uint64_t key = 0; key < 8; ++key) {
    Random random(key);
    const Graph graph;
    const Shape image{kBatch, 6 + random.below(12), 6 + random.below(12), 3};
    const Value images = graph.placeholder("image", {f32, image});
    const Value logits = frozen_network(images, random);
    const auto program = [&](int64_t batch) {
      return extract(GraphData::of(graph),
                     {.feeds = {GraphData::id(images)}, .outputs = {GraphData::id(logits)}}, batch);
    };
    Session reference(graph, reference_backend());
    const Tensor all = random_tensor(bind_batch(image, 7), random.bits());
    const Tensor expected = reference.eval(logits, {{images, all}});
    const auto first = [](const Tensor& tensor, int64_t count) {
      Shape shape = tensor.shape();
      shape[0] = count;
      return Tensor::of({tensor.values().begin(), tensor.values().begin() + element_count(shape)}, shape);
    };
    for_each_instruction_set([&](const char* name) {
      ThreadPool pool(1 + static_cast<int>(key % 3));
      cpu::FrozenPass pass(program(1), program(2), pool);
      for (const int64_t count : {1, 2, 7})
        EXPECT_TRUE(close(pass.run(first(all, count))[0], first(expected, count)))
            << name << ", key " << key << ", batch " << count;
    });
  }
}

}  // namespace
}  // namespace gradus::test
