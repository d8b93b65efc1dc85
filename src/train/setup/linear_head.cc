#include "train/setup/linear_head.h"

#include "graph/graph_data.h"
#include "ops/primitives.h"

namespace gradus {

std::optional<LinearHead> LinearHead::of(Value logits) {
  const auto is = [](Value x, const OpDef& op) { return GraphData::node(x).op == &op; };
  const auto input = [](Value x, int position) {
    return GraphData::of(x).value(GraphData::node(x).inputs[position]);
  };
  while (is(logits, kReshape)) logits = input(logits, 0);
  if (!is(logits, kAdd) || !is(input(logits, 0), kMatmul) || logits.rank() != 2) return std::nullopt;
  const Value product = input(logits, 0);
  const auto weight = logits.graph().find_variable(input(product, 1).name());
  const auto bias = logits.graph().find_variable(input(logits, 1).name());
  if (!weight || !bias || bias->shape() != Shape{logits.dim(1)}) return std::nullopt;
  return LinearHead{input(product, 0), *weight, *bias};
}

}  // namespace gradus
