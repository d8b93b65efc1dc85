#include "gradus/graph.h"

#include <algorithm>

#include "base/device_name.h"
#include "base/random.h"
#include "graph/op_call.h"

namespace gradus {
namespace {

void check_new_name(const GraphData& graph, const std::string& name) {
  if (name.empty()) throw error("Graph", "a name cannot be empty");
  if (graph.names.contains(name)) {
    throw error("Graph", "the name \"{}\" is taken", name).fix("choose another, or use Graph::find");
  }
}

Value add_leaf(GraphData& graph, const OpDef& op, const std::string& name, const TensorType& type) {
  check_shape(fmt::format("{} \"{}\"", op.name, name), type.shape);
  check_new_name(graph, name);
  const auto id = static_cast<int>(graph.nodes.size());
  return graph.add({.op = &op, .type = type, .attribute = Attribute::of(id)}).named(name);
}

}  // namespace

GraphData& GraphData::of(Value value) {
  if (!value) throw error("Value", "is empty").fix("assign it the result of an operation before use");
  return *value.graph_;
}

Value GraphData::value(int id) {
  Value handle;
  handle.graph_ = this;
  handle.id_ = id;
  return handle;
}

Value GraphData::add(Node node) {
  node.device = device;
  nodes.push_back(std::move(node));
  return value(static_cast<int>(nodes.size()) - 1);
}

Tensor GraphData::initial_value(int variable) const {
  const Node& node = nodes[variable];
  Tensor initial = initializers.at(variable)(node.type, derive_key(seed, node.name));
  if (initial.type() != node.type) {
    throw error(fmt::format("variable \"{}\"", node.name), "is {}, but its initializer gave {}",
                to_string(node.type), to_string(initial.type()));
  }
  return initial;
}

Graph Value::graph() const { return GraphData::of(*this).graph(); }
const TensorType& Value::type() const { return GraphData::node(*this).type; }
const std::string& Value::name() const { return GraphData::node(*this).name; }
std::string Value::device() const { return GraphData::of(*this).devices[GraphData::node(*this).device]; }

int64_t Value::dim(int axis) const {
  if (axis < -rank() || axis >= rank()) throw error("Value::dim", "{} has no axis {}", describe(*this), axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

Value Value::named(const std::string& name) const {
  GraphData& data = GraphData::of(*this);
  check_new_name(data, name);
  data.names[name] = id_;
  if (data.nodes[id_].name.empty()) data.nodes[id_].name = name;  // A later name is an alias.
  return *this;
}

Graph::Graph(uint64_t seed) : data_(std::make_shared<GraphData>()) { data_->seed = seed; }

Value Graph::placeholder(const std::string& name, const TensorType& type) const {
  return add_leaf(*data_, kPlaceholder, name, type);
}

Variable Graph::variable(const std::string& name, const TensorType& type, Initializer initializer) const {
  const std::string place = fmt::format("variable \"{}\"", name);
  if (is_open(type.shape)) throw error(place, "its shape {} depends on the batch", to_string(type.shape));
  if (!initializer) throw error(place, "has no initializer").fix("pass one, such as init::zeros()");
  const Value value = add_leaf(*data_, kVariable, name, type);
  data_->initializers[GraphData::id(value)] = std::move(initializer);
  return Variable(value);
}

Variable Graph::variable(const std::string& name, const Tensor& initial) const {
  return variable(name, initial.type(),
                  [kept = initial.clone()](const TensorType&, uint64_t) { return kept; });
}

std::optional<Value> Graph::find(const std::string& name) const {
  const auto found = data_->names.find(name);
  if (found == data_->names.end()) return std::nullopt;
  return data_->value(found->second);
}

std::optional<Variable> Graph::find_variable(const std::string& name) const {
  const std::optional<Value> value = find(name);
  if (!value || GraphData::node(*value).op != &kVariable) return std::nullopt;
  return Variable(*value);
}

DeviceScope::DeviceScope(const Graph& graph, const std::string& device)
    : graph_(graph), outer_(GraphData::of(graph).device) {
  GraphData& data = GraphData::of(graph);
  const std::string name = device.empty() ? device : DeviceName::of(device, "DeviceScope").text();
  data.device = static_cast<int16_t>(std::ranges::find(data.devices, name) - data.devices.begin());
  if (data.device == std::ssize(data.devices)) data.devices.push_back(name);
}

DeviceScope::~DeviceScope() { GraphData::of(graph_).device = outer_; }

Effect& Effect::operator+=(const Effect& other) {
  const std::vector<Assignment> more = other.assignments;  // `other` may be this effect.
  assignments.insert(assignments.end(), more.begin(), more.end());
  return *this;
}

Effect assign(Variable variable, const Input& value) {
  const OpCall call("assign", value.place, {variable, value});
  if (variable.type() != value.type()) {
    throw call.error("{} cannot take {}", describe(variable), describe(value))
        .fix("cast, reshape or broadcast the value to the variable's type");
  }
  return {{{variable, value}}};
}

}  // namespace gradus
