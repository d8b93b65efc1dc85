#pragma once

#include <set>

#include "formats/onnx/translate.h"
#include "gradus/ops.h"
#include "graph/graph_data.h"

namespace gradus::onnx {

inline const Node& node_of(Value value) { return GraphData::node(value); }
inline Value input_of(Value value, int input = 0) {
  return GraphData::of(value).value(node_of(value).inputs[input]);
}

/// Figures for the axes N, H, W, C, put in the order N, C, H, W. Those of any other rank stay.
Shape channels_first(const Shape& sizes);
/// The numbers of a tensor, read as `shape`, with the axes in the given order.
Tensor transposed(const Tensor& tensor, const Shape& shape, const Axes& order);
/// Computes a value that does not depend on the images.
Tensor evaluate(Value fixed, const Weights& weights);

/// Gathers the operations and constants of a model, and knows the name that each value has in it.
class Builder {
 public:
  /// The outputs are in the order of their making.
  Builder(Value images, const Values& outputs, Weights weights);

  /// Whether a value is the same for all images.
  bool is_fixed(Value value) const { return !varying_.contains(GraphData::id(value)); }
  bool has_one_user(Value value) const { return users_.at(GraphData::id(value)) == 1; }
  const Weights& weights() const { return weights_; }

  /// These give the name of what they add: `name`, with a number if it is taken.
  std::string add(Operation operation, const std::string& name = "");
  std::string add(const std::string& name, Constant constant);
  std::string add_integers(const std::string& name, const Shape& integers);
  /// A fixed value, for an operation whose result has this rank.
  std::string add_fixed(Value fixed, int rank);

  Model model;
  std::map<int, std::string> names;  ///< By position in the graph.

 private:
  std::string unused(const std::string& name);

  Weights weights_;
  std::set<int> varying_;
  std::map<int, int> users_;
  std::map<std::string, int> uses_of_name_;
};

}  // namespace gradus::onnx
