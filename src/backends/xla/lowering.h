#pragma once

#include "backends/xla/text.h"
#include "graph/node.h"

namespace gradus::xla {

/// One node on its way into the text.
struct Lowering {
  const Shape& shape() const { return node.type.shape; }

  Text& text;
  const Node& node;
  std::vector<Ssa> x;
};

// attention.cc
/// Whether the node is attention or its gradient, of a type and a size that cuDNN's fused call takes.
bool suits_fused_attention(const Node& node);
Ssa lower_fused_attention(const Lowering& op);

// contractions.cc
/// The inputs in the type that the node multiplies in.
std::vector<Ssa> factors_of(const Lowering& op);
Ssa lower_matmul(const Lowering& op);
Ssa lower_convolution(const Lowering& op);

// pooling.cc
Ssa lower_pooling(const Lowering& op);

// random.cc
Ssa lower_keyed_uniform(const Lowering& op);

/// Any node but a placeholder, a variable, or an op with a definition that is not fused.
Ssa lower(const Lowering& op);

}  // namespace gradus::xla
