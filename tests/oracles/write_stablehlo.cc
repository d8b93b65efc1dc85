// usage: write_stablehlo MODEL SIDE FACTOR FOLDER
// Writes a step of gradient descent on a model as module.mlir, and in tensors.safetensors its arguments and
// the results that the CPU back end gives.

#include <fmt/format.h>

#include "backends/xla/module.h"
#include "base/files.h"
#include "base/table.h"
#include "base/text.h"
#include "formats/safetensors.h"
#include "gradus/gradus.h"
#include "models/models.h"

namespace gradus {
namespace {

void write_step(const Model& model, int64_t side, int64_t factor, const fs::path& folder) {
  const Graph graph;
  const Scope scope(graph, {.training = true});
  const Value images = graph.variable("images", {f32, {8, side, side, 3}}, init::uniform(0, 1));
  const Value logits =
      assemble(model, scope, images, {.classes = 4, .factor = factor, .has_auxiliary_head = false}).logits;
  const Value loss =
      mean(cross_entropy(logits, constant(graph, Tensor::of<int32_t>({0, 1, 2, 3, 0, 1, 2, 3}))));
  Effect step = scope.effect();
  for (const auto& [parameter, gradient] : optim::gradients(loss, scope.parameters()))
    step += assign(parameter, parameter - 0.01 * gradient);

  Program request{.outputs = {GraphData::id(loss)}};
  for (const auto& [variable, next] : step.assignments)
    request.stores.push_back({GraphData::id(variable), GraphData::id(next)});
  const Program program = extract(GraphData::of(graph), request, 0);
  const xla::Module module(program);
  write_file(folder / "module.mlir", module.text);

  Session session(graph);
  const auto variable_at = [&](int id) {
    return graph.find_variable(GraphData::of(graph).nodes[id].name).value();
  };
  std::map<std::string, Tensor> tensors;
  for (const int id : module.variables) {
    const Variable variable = variable_at(id);
    Tensor value = session.read(variable);
    // Away from the ReLU's corner, rounding does not decide a step; and at 0, a scale would hide its block.
    const bool is_raised =
        variable.name().ends_with("bias") || (variable.name().ends_with("weight") && variable.rank() == 1);
    if (is_raised) std::ranges::fill(value.values(), 1.0F);
    session.write(variable, value);
    tensors.emplace(fmt::format("argument.{:04}.{}", tensors.size(), variable.name()), value);
  }
  tensors.emplace("result.0000.loss", session.run({}, {loss, step})[loss]);
  for (size_t i = 0; i < program.stores.size(); ++i) {
    const Variable variable = variable_at(program.stores[i].variable);
    tensors.emplace(fmt::format("result.{:04}.{}", i + 1, variable.name()), session.read(variable));
  }
  write_safetensors(folder / "tensors.safetensors", tensors, {});
}

}  // namespace
}  // namespace gradus

int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  gradus::write_step(*gradus::find_named(gradus::models(), argv[1]),
                     gradus::parse_integer(argv[2]).value_or(0), gradus::parse_integer(argv[3]).value_or(0),
                     argv[4]);
} catch (const std::exception& fault) {
  std::fputs(fault.what(), stderr);
  return 1;
}
