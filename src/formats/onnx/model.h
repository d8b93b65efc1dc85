#pragma once

#include <functional>
#include <map>
#include <variant>

#include "base/files.h"
#include "gradus/graph.h"

namespace gradus::onnx {

/// Numbered as ONNX numbers them.
enum class Element : uint8_t { float32 = 1, uint8 = 2, int8 = 3, int32 = 6, int64 = 7, float16 = 10 };

/// A constant, which is made only when its turn to be written comes.
struct Constant {
  Element element = Element::float32;
  Shape shape;
  /// f32 or i32 numbers that the element type can hold.
  std::function<Tensor()> make;
};

inline Constant constant_of(Element element, const Tensor& numbers) {
  return {element, numbers.shape(), [=] { return numbers; }};
}

using Attributes = std::map<std::string, std::variant<int64_t, float, Shape>>;

/// An operator of ONNX's set 18, with one result.
struct Operation {
  std::string type;
  std::vector<std::string> inputs;
  std::string output;
  Attributes attributes;
  Value source;   ///< A value of the graph that holds the same numbers, in any order, if there is one.
  Value product;  ///< For a layer with constant weights: the graph's convolution or matmul.
};

/// A model with one f32 input and f32 outputs, whose shapes may hold kBatch.
struct Model {
  struct Port {
    std::string name;
    Shape shape;
    Value source;  ///< As an operation's.
  };

  std::string name;
  Port input;
  std::vector<Port> outputs;
  std::vector<Operation> operations;  ///< In an order in which they can be computed.
  std::map<std::string, Constant> constants;
  std::map<std::string, std::string> metadata;
};

/// Writes the file atomically, and holds one constant at a time.
void write(const fs::path& path, const Model& model);

}  // namespace gradus::onnx
