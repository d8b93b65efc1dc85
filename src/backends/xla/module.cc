#include "backends/xla/module.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/xla/lowering.h"
#include "graph/op_def.h"
#include "passes/decompose.h"
#include "passes/precision.h"
#include "passes/simplify.h"

namespace gradus::xla {

Module::Module(const Program& program, Target target) {
  const int devices = target.devices;
  const auto is_fused = [&](const Node& node) {
    return target.has_fused_attention && suits_fused_attention(node);
  };
  const Program simple = simplify(decompose(round_activations(simplify(program)), is_fused));
  fuses_attention = std::ranges::any_of(simple.nodes, is_fused);
  Text body(devices);
  std::vector<Ssa> values;
  std::vector<std::string> arguments;
  for (const Node& node : simple.nodes) {
    if (node.op != &kPlaceholder && node.op != &kVariable) {
      Lowering op{body, node};
      for (const int input : node.inputs) op.x.push_back(values[input]);
      values.push_back(lower(op));
      continue;
    }
    const int leaf = node.attribute.get<int>();
    const bool is_fed = node.op == &kPlaceholder;
    const Ssa value{fmt::format("%leaf{}", values.size()), element_of(node.type.dtype), node.type.shape};
    const bool comes_in_parts = is_fed && divides_among(value.shape, devices);
    std::vector<std::string> attributes;
    if (devices > 1) attributes.push_back("sdy.sharding = #sdy.sharding" + spread(value, comes_in_parts));
    const auto store = std::ranges::find(simple.stores, leaf, &Program::Store::variable);
    if (store != simple.stores.end()) {
      attributes.push_back(fmt::format("tf.aliasing_output = {} : i32",
                                       std::ssize(simple.outputs) + (store - simple.stores.begin())));
    }
    arguments.insert(is_fed ? arguments.begin() + std::ssize(feeds) : arguments.end(),
                     fmt::format("{} {{{}}}", value.declaration(), fmt::join(attributes, ", ")));
    is_fed ? feeds.push_back(static_cast<int>(std::ranges::find(simple.feeds, leaf) - simple.feeds.begin()))
           : variables.push_back(leaf);
    const bool is_uneven = is_fed && !comes_in_parts && !value.shape.empty() && value.shape[0] > devices;
    values.push_back(is_uneven ? body.share_rows(value) : value);
  }

  std::vector<Ssa> results;
  for (const int result : simple.results()) results.push_back(values[result]);
  text = body.as_module(arguments, results);
}

}  // namespace gradus::xla
