#include "models/models.h"

#include "base/text.h"
#include "cli/commands.h"

namespace gradus {

void models_command(Arguments& arguments) {
  arguments.expect_end();
  fmt::println("{:<21} {:>11}  {:<13} {:>7}", "model", "parameters", "input", "classes");
  for (const Model& model : models()) {
    const Graph graph;
    const Scope scope(graph);
    const Shape& input = model.input;
    model.build(scope, graph.placeholder("image", {f32, {kBatch, input[0], input[1], input[2]}}),
                {.classes = model.classes});
    fmt::println("{:<21} {:>11}  {:<13} {:>7}  {}", model.name, with_commas(parameter_count(scope)),
                 fmt::format("{} x {} x {}", input[0], input[1], input[2]), model.classes, model.description);
  }
}

}  // namespace gradus
