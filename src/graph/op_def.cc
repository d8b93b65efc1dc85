#include "graph/op_def.h"

#include "graph/graph_data.h"

namespace gradus {

const OpDef kPlaceholder{.name = "placeholder", .kind = OpKind::leaf};
const OpDef kVariable{.name = "variable", .kind = OpKind::leaf};
const OpDef kConstant{.name = "constant", .kind = OpKind::leaf, .reference = [](const Evaluation& op) {
                        op.y = Array::from(op.attribute<Tensor>());
                      }};

Value Backward::x(int input) const { return GraphData::of(y).value(node.inputs[input]); }

Array evaluate(const Node& node, std::span<const Array* const> inputs) {
  Array y = Array::zeros(node.type.shape);
  node.op->reference({node, inputs, y});
  return y;
}

}  // namespace gradus
