#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "gradus/tensor.h"

namespace gradus {

class Graph;
struct GraphData;

/// The result of one operation in a graph: a cheap handle, valid while its graph lives.
class Value {
 public:
  /// No value. Converts to false.
  Value() = default;
  explicit operator bool() const { return graph_ != nullptr; }

  Graph graph() const;
  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  /// The size of an axis. Negative axes count from the end.
  int64_t dim(int axis) const;

  /// Empty unless one was given.
  const std::string& name() const;
  /// Gives this value a name that is unique in its graph, for Graph::find and for errors.
  Value named(const std::string& name) const;
  /// That of the DeviceScope in which it was made, or empty.
  std::string device() const;
  /// Whether both handles stand for the same operation.
  bool is(Value other) const { return graph_ == other.graph_ && id_ == other.id_; }

 private:
  friend struct GraphData;
  GraphData* graph_ = nullptr;
  int id_ = 0;
};

using Values = std::vector<Value>;

/// A value that a Session keeps from one run to the next.
class Variable : public Value {
 private:
  friend class Graph;
  explicit Variable(Value value) : Value(value) {}
};

/// Makes the first value of a variable. The key comes from the graph's seed and the variable's name.
using Initializer = std::function<Tensor(const TensorType& type, uint64_t key)>;

/// A description of a computation. It holds no results and only ever grows. Copies share one graph.
class Graph {
 public:
  /// The seed decides all initial weights and random numbers.
  explicit Graph(uint64_t seed = 0);

  /// A value that each run is given. Its shape may hold kBatch.
  Value placeholder(const std::string& name, const TensorType& type = {}) const;
  Variable variable(const std::string& name, const TensorType& type, Initializer initializer) const;
  Variable variable(const std::string& name, const Tensor& initial) const;

  std::optional<Value> find(const std::string& name) const;
  std::optional<Variable> find_variable(const std::string& name) const;
  bool operator==(const Graph&) const = default;

 private:
  friend struct GraphData;
  explicit Graph(std::shared_ptr<GraphData> data) : data_(std::move(data)) {}
  std::shared_ptr<GraphData> data_;
};

/// While one lives, the graph's new operations and variables belong to that device: "cpu", "gpu", "gpu:N",
/// "xla" or "reference", or "" for the session's own. A gradient is computed where its operation is. A run
/// copies between devices by itself.
class DeviceScope {
 public:
  DeviceScope(const Graph& graph, const std::string& device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  Graph graph_;
  int16_t outer_;
};

/// A Value as an argument. It notes the caller's line, which errors then name.
struct Input : Value {
  Input(Value value, std::source_location where = std::source_location::current())
      : Value(value), place(where) {}
  std::source_location place;
};

/// A Value or a number as an argument. A number takes the type of the values beside it.
struct Operand {
  Operand(Value given, std::source_location where = std::source_location::current())
      : value(given), place(where) {}
  Operand(const Input& given) : value(given), place(given.place) {}
  Operand(double given, std::source_location where = std::source_location::current())
      : number(given), place(where) {}

  Value value;
  std::optional<double> number;
  std::source_location place;
};

struct Assignment {
  Variable variable;
  Value value;
};

/// Assignments that a run can be asked for. They land together when it ends.
struct Effect {
  std::vector<Assignment> assignments;
  Effect& operator+=(const Effect& other);
};

Effect assign(Variable variable, const Input& value);

/// The gradient of the scalar y with respect to each x: zeros where y does not depend on it.
Values grad(const Input& y, const Values& xs);
Value grad(const Input& y, Value x);

}  // namespace gradus
