#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "gradus/graph.h"
#include "graph/array.h"
#include "graph/node.h"

namespace gradus {

/// What passes and back ends may assume of an op.
enum class OpKind : uint8_t {
  leaf,         ///< A placeholder, a variable or a constant.
  arithmetic,   ///< Element-wise with broadcasting, and cheaper than a trip to memory.
  function,     ///< Element-wise with broadcasting, and costly.
  reduction,    ///< Folds the axes where its result has size 1.
  view,         ///< The same bytes under another shape.
  contraction,  ///< A matmul or a convolution: much work for each element.
  collective,   ///< Other processes take part, so it runs exactly once, and in its order among such ops.
  other,
};

/// One step of differentiation: y = op(x(0), x(1), ...), and dy is the gradient at y.
struct Backward {
  Value x(int input = 0) const;
  template <class T>
  const T& attribute() const {
    return node.attribute.get<T>();
  }

  const Node& node;
  Value y;
  Value dy;
  int wanted;  ///< The input whose gradient is asked for.
};

/// The arguments of a reference kernel. y arrives as zeros.
struct Evaluation {
  const Array& x(int input = 0) const { return *inputs[input]; }
  template <class T>
  const T& attribute() const {
    return node.attribute.get<T>();
  }

  const Node& node;
  std::span<const Array* const> inputs;
  Array& y;
};

/// A use of an op. The tests feed it random inputs, check its gradient against finite differences, and
/// compare every back end with the reference.
struct Sample {
  std::vector<Shape> inputs;
  std::function<Value(const Values& x)> build;
};
using Samples = std::vector<Sample>;

/// How an op can run on a slice of the batch.
struct Batching {
  int inputs = 0;     ///< So many of its first inputs hold examples along their first axis.
  bool sums = false;  ///< Whether its result is a sum over them. If not, each has a row of its own there.
};

template <int kInputs, bool kSums = false>
Batching batched(const Node&) {
  return {kInputs, kSums};
}

/// A primitive operation. Its shape rule is the function beside it that adds it to a graph.
struct OpDef {
  bool is_elementwise() const { return kind == OpKind::arithmetic || kind == OpKind::function; }
  bool is_fusable() const { return is_elementwise() || kind == OpKind::reduction; }

  std::string_view name;
  OpKind kind = OpKind::other;
  /// Null for an op that fuses, and for one that needs the whole batch.
  Batching (*batching)(const Node& node) = nullptr;
  /// Null, or an empty result, where no gradient flows.
  Value (*gradient)(const Backward& op) = nullptr;
  void (*reference)(const Evaluation& op) = nullptr;
  Samples (*samples)() = nullptr;
  /// For an op that is primitive only so that the CPU can fuse it: the same from simpler ops. See
  /// ops/definition.h.
  Value (*definition)(const Values& x, const Attribute& attribute) = nullptr;
  /// The names of the operators with the same meaning, where ONNX and StableHLO have one.
  const char* onnx = nullptr;
  const char* stablehlo = nullptr;
};

/// The leaves. The attribute of the first two is their position in the Graph; of the last, a Tensor.
extern const OpDef kPlaceholder;
extern const OpDef kVariable;
extern const OpDef kConstant;

/// Runs a node's reference kernel.
Array evaluate(const Node& node, std::span<const Array* const> inputs);

}  // namespace gradus
