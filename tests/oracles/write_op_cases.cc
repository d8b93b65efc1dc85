// Writes the inputs, result and gradients of some computations to a file, for test_ops.py to check
// against PyTorch. The reference back end is the truth for all else, so this is what checks it.
#include <map>

#include "formats/safetensors.h"
#include "gradus/gradus.h"
#include "graph/op_def.h"

namespace gradus {
namespace {

const Shape kImages{3, 9, 8, 6};

std::map<std::string, Sample> cases() {
  return {
      {"conv",
       {{kImages, {3, 2, 2, 9}},
        [](const Values& x) { return conv2d(x[0], x[1], {{2, 1}, {1, 2}, {1, 3}, 3}); }}},
      {"uneven_conv",
       {{kImages, {3, 3, 6, 4}},
        [](const Values& x) { return conv2d(x[0], x[1], {2, {Size2d(0, 1), Size2d(2, 3)}}); }}},
      {"attention", {{{2, 5, 24}}, [](const Values& x) { return attention(3 * x[0], 2); }}},
      {"layer_norm",
       {{kImages, {6}, {6}}, [](const Values& x) { return layer_norm(x[0], x[1], x[2], 1e-3); }}},
      {"gelu", {{{7, 5}}, [](const Values& x) { return gelu(5 * x[0]); }}},
      {"batched_matmul",
       {{{2, 1, 4, 7}, {3, 7, 5}, {5, 2}}, [](const Values& x) { return matmul(matmul(x[0], x[1]), x[2]); }}},
      {"max_pool", {{kImages}, [](const Values& x) { return max_pool(relu(x[0]), {3, 2, 1}); }}},
      {"avg_pool", {{kImages}, [](const Values& x) { return avg_pool(x[0], {3, 2, 1}); }}},
      {"batch_norm",
       {{kImages, {6}, {6}},
        [](const Values& x) { return batch_norm(x[0], batch_moments(x[0], 2), x[1], x[2]); }}},
      {"shapes",
       {{kImages},
        [](const Values& x) { return flatten(transpose(slice(x[0], {{}, {1, -1, 3}}), {0, 3, 1, 2})); }}},
      {"reductions",
       {{kImages},
        [](const Values& x) { return mean(x[0], {0, 2}) * max(x[0], {0, 2}) - min(x[0], {0, 1, 2}); }}},
      {"functions",
       {{{7, 5}},
        [](const Values& x) {
          return sigmoid(x[0]) * tanh(x[0]) + sqrt(abs(sin(x[0]))) / cos(x[0]) - expm1(x[0]);
        }}},
      {"softmax", {{{4, 7}, {7, 5}}, [](const Values& x) { return softmax(matmul(x[0], x[1])); }}},
      {"cross_entropy",
       {{{3, 5}},
        [](const Values& x) {
          return cross_entropy(x[0], constant(x[0].graph(), Tensor::of<int32_t>({4, 0, 2})), 0.2);
        }}},
  };
}

void write_cases(const fs::path& path) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, sample] : cases()) {
    const Graph graph;
    Values xs;
    for (const Shape& shape : sample.inputs)
      xs.push_back(
          graph.variable(name + ".x" + std::to_string(xs.size()), {f32, shape}, init::uniform(-1, 1)));
    const Value y = sample.build(xs);
    const Value dy = graph.variable("dy", y.type(), init::uniform(-1, 1));
    Session session(graph, reference_backend());
    tensors.emplace(name + ".y", session.eval(y));
    tensors.emplace(name + ".dy", session.eval(dy));
    for (const Value x : xs) {
      tensors.emplace(x.name(), session.eval(x));
      tensors.emplace(x.name() + ".grad", session.eval(grad(sum(y * dy), x)));
    }
  }
  write_safetensors(path, tensors, {});
}

}  // namespace
}  // namespace gradus

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  gradus::write_cases(argv[1]);
}
