#pragma once

#include "graph/op_def.h"

// An op with a `definition` gets from it its reference kernel, its gradients of higher order, and its form on
// back ends that fuse by themselves.

namespace gradus {

/// The nodes that a node's definition needs, in order. The first ones are placeholders for its inputs, and
/// the last one is its result.
std::vector<Node> expand_definition(const Node& node, const std::vector<Shape>& inputs);

/// The gradient at x[wanted] of the op's definition, where that at its result is dy.
Value pull_back(const OpDef& op, Values x, const Attribute& attribute, int wanted, Value dy);

// For an OpDef's `reference` and `gradient`.
void reference_by_definition(const Evaluation& op);
Value gradient_by_definition(const Backward& op);

}  // namespace gradus
