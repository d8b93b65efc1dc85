// Exports computations that no model has yet, each with an input and its result in the graph's layout, for
// test_onnx_ops.py to run in ONNX Runtime.
#include "formats/onnx/translate.h"
#include "formats/safetensors.h"
#include "gradus/gradus.h"

namespace gradus {
namespace {

Value weight(Value x, const std::string& name, const Shape& shape) {
  return x.graph().variable(name, {f32, shape}, init::uniform(-1, 1));
}

std::map<std::string, Value (*)(Value x)> cases() {
  return {
      {"identity", [](Value x) { return x; }},
      {"uneven_conv",
       [](Value x) {
         return conv2d(x, weight(x, "w", {3, 2, 2, 9}), {{2, 1}, {Size2d(0, 1), Size2d(2, 3)}, {1, 3}, 3});
       }},
      {"shared_conv",
       [](Value x) {
         const Value y = conv2d(x, weight(x, "w", {1, 1, 6, 6}) * weight(x, "mask", {6, 1}));
         return relu(y * weight(x, "scale", {6}) + 1) + y;
       }},
      {"pools", [](Value x) { return avg_pool(max_pool(x, {3, 2, 1}), {{3, 2}, 1, {1, 0}}); }},
      {"broadcasts",
       [](Value x) { return x * weight(x, "w", {8, 1}) - weight(x, "b", {9, 8, 6}) + max(x, {0, 1}); }},
      {"shapes", [](Value x) { return transpose(slice(x, {{}, {1, -1, 3}, {.step = -2}}), {0, 3, 1, 2}); }},
      {"shuffle",
       [](Value x) {
         return reshape(transpose(reshape(x, {kBatch, 9, 8, 2, 3}), {0, 1, 2, 4, 3}), x.shape());
       }},
      {"reductions", [](Value x) { return mean(x, {1, 3}) * min(x, {1, -1}); }},
      {"functions",
       [](Value x) {
         return maximum(sigmoid(x) * tanh(x), 0.1) + sqrt(abs(sin(x))) / cos(x) - log(square(x) + 1) +
                minimum(floor(x * 3), hard_swish(x * 5));
       }},
      {"choices",
       [](Value x) {
         return where(greater(x, 0.2), expm1(x), zeros_like(x)) +
                equal(floor(x), 0) * less(weight(x, "w", {6}), x) +
                broadcast_to(max(x, {1, 2}, {.keep_dims = true}), x.shape());
       }},
      {"softmax", [](Value x) { return softmax(matmul(flatten(x), weight(x, "w", {432, 5}))); }},
      {"layer_norm",
       [](Value x) { return gelu(layer_norm(x, weight(x, "w", {6}), weight(x, "b", {6}), 1e-3)); }},
      {"attention",
       [](Value x) { return attention(matmul(reshape(x, {kBatch, 72, 6}), weight(x, "w", {6, 24})), 2); }},
      {"batched_matmul",
       [](Value x) { return matmul(matmul(x, transpose(x, {0, 1, 3, 2})), weight(x, "w", {8, 3})); }},
      {"products",
       [](Value x) {
         return matmul(global_avg_pool(x), matmul(transpose(sum(x, {1, 2}), {1, 0}), max(x, {1, 2})));
       }},
  };
}

void write_cases(const fs::path& folder) {
  for (const auto& [name, build] : cases()) {
    const Graph graph;
    const Value x = graph.placeholder("x", {f32, {kBatch, 9, 8, 6}});
    const Value y = build(x);
    Session session(graph, reference_backend());
    const Tensor input = init::uniform(-1, 1)({f32, {3, 9, 8, 6}}, 1);
    write_safetensors(folder / (name + ".safetensors"), {{"x", input}, {"y", session.eval(y, {{x, input}})}},
                      {});
    onnx::Model model = onnx::translate(x, y, {}, [&](const std::string& variable) {
      return session.eval(graph.find(variable).value_or(x));
    });
    model.name = name;
    onnx::write(folder / (name + ".onnx"), model);
  }
}

}  // namespace
}  // namespace gradus

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  gradus::write_cases(argv[1]);
}
