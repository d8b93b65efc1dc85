#include "passes/simplify.h"

#include <algorithm>
#include <map>

#include "base/shape.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

constexpr int64_t kLargestFolded = 1024;

/// Builds the simplified program one node at a time. Each method returns the node that gives the value.
class Simplifier {
 public:
  explicit Simplifier(std::vector<Node>& nodes) : nodes_(nodes) {}

  int add(Node node) {
    if (node.op->kind == OpKind::view) return add_view(std::move(node));
    if (node.op == &kBroadcast) return widen(node.inputs[0], node.type);
    if (node.op->kind == OpKind::reduction && type(node.inputs[0]) == node.type) return node.inputs[0];
    if (node.op->kind == OpKind::collective) return append(nodes_, std::move(node));
    if (node.type.dtype == kStoredBf16) return merge(std::move(node));  // Its readers need it whole.
    if (node.op->is_elementwise()) return add_elementwise(std::move(node));
    return fold(std::move(node));
  }

 private:
  const TensorType& type(int id) const { return nodes_[id].type; }
  int before(const OpDef& op, int id) const { return nodes_[id].op == &op ? nodes_[id].inputs[0] : id; }

  int add_view(Node node) {
    const int source = before(kReshape, node.inputs[0]);
    if (type(node.inputs[0]) == node.type) return node.inputs[0];
    if (type(source) == node.type) return source;
    const int narrow = before(kBroadcast, source);
    if (narrow != source && type(narrow).shape.empty()) return widen(narrow, node.type);
    node.inputs = {source};
    return fold(std::move(node));
  }

  int widen(int id, const TensorType& to) {
    if (type(id) == to) return id;
    return merge({.op = &kBroadcast, .inputs = {before(kBroadcast, id)}, .type = to});
  }

  int add_elementwise(Node node) {
    const TensorType full = node.type;
    node.type.shape = {};
    for (int& input : node.inputs) {
      input = before(kBroadcast, input);
      node.type.shape = broadcast(node.type.shape, type(input).shape).value_or(full.shape);
    }
    if (node.op == &kMultiply && is_one(node.inputs[0])) return widen(node.inputs[1], full);
    if ((node.op == &kMultiply || node.op == &kDivide) && is_one(node.inputs[1]))
      return widen(node.inputs[0], full);
    return widen(fold(std::move(node)), full);
  }

  bool is_one(int id) const {
    return nodes_[id].op == &kConstant && nodes_[id].attribute.get<Tensor>() == Tensor(1.0);
  }

  /// A constant in place of a node that needs nothing else: one number, if all of its are equal. An iota
  /// always becomes a constant.
  int fold(Node node) {
    const auto is_small = [](const TensorType& type) { return element_count(type.shape) <= kLargestFolded; };
    const auto is_known = [&](int id) {
      return nodes_[before(kBroadcast, id)].op == &kConstant && is_small(type(id));
    };
    const bool known =
        std::ranges::all_of(node.inputs, is_known) && (is_small(node.type) || node.inputs.empty());
    if (!known || node.op->kind == OpKind::leaf) return merge(std::move(node));
    Tensor value = compute(node).to_tensor(node.type.dtype);
    const std::span<const std::byte> bytes = value.bytes();
    if (std::ranges::equal(bytes.subspan(kElementBytes), bytes.first(bytes.size() - kElementBytes))) {
      const Tensor number(TensorType{node.type.dtype});
      std::ranges::copy(bytes.first(kElementBytes), number.bytes().begin());
      value = number;
    }
    return widen(merge({.op = &kConstant, .type = value.type(), .attribute = Attribute::of(value)}),
                 node.type);
  }

  Array compute(const Node& node) const {
    std::vector<Array> inputs;
    std::vector<const Array*> pointers;
    inputs.reserve(node.inputs.size());
    for (const int input : node.inputs) pointers.push_back(&inputs.emplace_back(compute(nodes_[input])));
    return evaluate(node, pointers);
  }

  int merge(Node node) {
    std::vector<int>& alike = by_signature_[{node.op->name, node.inputs}];
    for (const int id : alike) {
      if (type(id) == node.type && nodes_[id].attribute == node.attribute) return id;
    }
    return alike.emplace_back(append(nodes_, std::move(node)));
  }

  std::vector<Node>& nodes_;
  std::map<std::pair<std::string_view, std::vector<int>>, std::vector<int>> by_signature_;
};

}  // namespace

Program simplify(const Program& program) {
  std::optional<Simplifier> simplifier;
  return rewrite(program, [&](int, Node node, std::vector<Node>& nodes) {
    if (!simplifier) simplifier.emplace(nodes);
    return simplifier->add(std::move(node));
  });
}

}  // namespace gradus
