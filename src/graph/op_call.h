#pragma once

#include <source_location>

#include "base/error.h"
#include "base/shape.h"
#include "graph/graph_data.h"
#include "graph/op_def.h"

namespace gradus {

/// For example `"conv1.weight" f32 [3, 3, 1, 32]`.
std::string describe(Value value);

/// One call of an operation while a graph is built: checks its inputs, words its errors, adds its node.
class OpCall {
 public:
  /// Throws unless the inputs are values of one graph.
  OpCall(std::string_view name, std::source_location place, Values inputs);
  OpCall(std::string_view name, const Input& x) : OpCall(name, x.place, {x}) {}

  /// For example "conv2d (my_net.cc:14)".
  std::string place() const;
  template <class... Args>
  [[nodiscard]] Error error(fmt::format_string<Args...> cause, Args&&... args) const {
    return gradus::error(place(), cause, std::forward<Args>(args)...);
  }

  void expect_f32() const;
  /// `axes` names what is expected, as in "N, H, W, C", and so gives the rank.
  void expect_axes(int input, std::string_view axes) const;
  void expect_rank_from(int input, int rank) const;
  /// Throws if any axis of the input from `first_axis` on is the open batch.
  void expect_fixed(int input, int first_axis = 0) const;
  /// An axis of the first input, counted from the front.
  int axis(int given) const;

  Value add(const OpDef& op, TensorType type, Attribute attribute = {}) const;

 private:
  std::string_view name_;
  std::source_location place_;
  Values inputs_;
};

/// Adds a node that needs no checks, such as one of a gradient.
Value add_node(const OpDef& op, const Values& inputs, TensorType type, Attribute attribute = {});

}  // namespace gradus
