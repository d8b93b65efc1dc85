// Prints the module that takes qkv [3, 6, 48] and dy [3, 6, 16], and gives attention with two heads and its
// gradient, in bf16 and through cuDNN's fused calls.

#include <fmt/format.h>

#include "backends/xla/module.h"
#include "gradus/gradus.h"
#include "passes/precision.h"

int main() try {
  using namespace gradus;
  const Graph graph;
  const Value qkv = graph.variable("qkv", {f32, {3, 6, 48}}, init::zeros());
  const Value dy = graph.variable("dy", {f32, {3, 6, 16}}, init::zeros());
  const Value y = attention(qkv, 2);
  const Program request{.outputs = {GraphData::id(y), GraphData::id(grad(sum(y * dy), qkv))}};
  const xla::Target target{.has_fused_attention = true};
  fmt::print("{}", xla::Module(multiply_in_bf16(extract(GraphData::of(graph), request, 0)), target).text);
} catch (const std::exception& fault) {
  std::fputs(fault.what(), stderr);
  return 1;
}
