#include "graph/op_call.h"

#include <algorithm>

namespace gradus {

std::string describe(Value value) {
  const std::string type = to_string(value.type());
  return value.name().empty() ? type : fmt::format("\"{}\" {}", value.name(), type);
}

OpCall::OpCall(std::string_view name, std::source_location place, Values inputs)
    : name_(name), place_(place), inputs_(std::move(inputs)) {
  for (const Value input : inputs_) {
    if (!input) throw error("an input is an empty Value");
    if (&GraphData::of(input) != &GraphData::of(inputs_[0])) {
      throw error("{} and {} belong to different graphs", describe(inputs_[0]), describe(input));
    }
  }
}

std::string OpCall::place() const {
  if (place_.line() == 0) return std::string(name_);  // A caller in another language.
  const std::string_view path = place_.file_name();
  return fmt::format("{} ({}:{})", name_, path.substr(path.rfind('/') + 1), place_.line());
}

void OpCall::expect_f32() const {
  for (const Value input : inputs_) {
    if (input.dtype() != f32) throw error("takes f32, but got {}", describe(input)).fix("use cast(x, f32)");
  }
}

void OpCall::expect_axes(int input, std::string_view axes) const {
  if (inputs_[input].rank() != std::ranges::count(axes, ',') + 1) {
    throw error("takes [{}], but got {}", axes, describe(inputs_[input]));
  }
}

void OpCall::expect_rank_from(int input, int rank) const {
  if (inputs_[input].rank() < rank) {
    throw error("takes {} or more axes, but got {}", rank, describe(inputs_[input]));
  }
}

void OpCall::expect_fixed(int input, int first_axis) const {
  const Shape& shape = inputs_[input].shape();
  if (std::find(shape.begin() + first_axis, shape.end(), kBatch) != shape.end()) {
    throw error("{} has the open batch where a fixed size is needed", describe(inputs_[input]));
  }
}

int OpCall::axis(int given) const {
  const int rank = inputs_[0].rank();
  if (given < -rank || given >= rank) throw error("{} has no axis {}", describe(inputs_[0]), given);
  return given < 0 ? given + rank : given;
}

Value OpCall::add(const OpDef& op, TensorType type, Attribute attribute) const {
  check_shape(place(), type.shape);
  return add_node(op, inputs_, std::move(type), std::move(attribute));
}

Value add_node(const OpDef& op, const Values& inputs, TensorType type, Attribute attribute) {
  Node node{.op = &op, .type = std::move(type), .attribute = std::move(attribute)};
  for (const Value input : inputs) node.inputs.push_back(GraphData::id(input));
  return GraphData::of(inputs[0]).add(std::move(node));
}

}  // namespace gradus
