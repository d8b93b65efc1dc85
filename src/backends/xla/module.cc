#include "backends/xla/module.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/xla/lowering.h"
#include "graph/op_def.h"
#include "passes/simplify.h"

namespace gradus::xla {

Module::Module(const Program& program) {
  const Program simple = simplify(program);
  Text body;
  std::vector<Ssa> values;
  std::vector<std::string> feed_arguments;
  std::vector<std::string> arguments;
  for (const Node& node : simple.nodes) {
    if (node.op != &kPlaceholder && node.op != &kVariable) {
      Lowering op{body, node};
      for (const int input : node.inputs) op.x.push_back(values[input]);
      values.push_back(lower(op));
      continue;
    }
    const int leaf = node.attribute.get<int>();
    const Ssa& value =
        values.emplace_back(fmt::format("%leaf{}", leaf), element_of(node.type.dtype), node.type.shape);
    std::string argument = value.name + ": " + value.type();
    if (node.op == &kPlaceholder) {
      feeds.push_back(static_cast<int>(std::ranges::find(simple.feeds, leaf) - simple.feeds.begin()));
      feed_arguments.push_back(std::move(argument));
      continue;
    }
    const auto store =
        std::ranges::find(simple.stores, leaf, &Program::Store::variable) - simple.stores.begin();
    if (store < std::ssize(simple.stores))
      argument += fmt::format(" {{tf.aliasing_output = {} : i32}}", std::ssize(simple.outputs) + store);
    variables.push_back(leaf);
    arguments.push_back(std::move(argument));
  }

  arguments.insert(arguments.begin(), feed_arguments.begin(), feed_arguments.end());
  std::vector<Ssa> results;
  for (const int result : simple.results()) results.push_back(values[result]);
  text = fmt::format(
      "module @gradus {{\nfunc.func @main({0}) -> ({1}) {{\n{2}  \"func.return\"({3}) : ({1}) -> "
      "()\n}}\n}}\n",
      fmt::join(arguments, ", "), types_in(results), body.body(), names_in(results));
}

}  // namespace gradus::xla
