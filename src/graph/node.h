#pragma once

#include <any>
#include <string>
#include <vector>

#include "gradus/tensor.h"

namespace gradus {

struct OpDef;

/// The fixed settings of one operation, such as a convolution's stride: any type with operator==.
/// They never hold the batch size, so binding it changes only a node's type.
class Attribute {
 public:
  Attribute() = default;
  template <class T>
  static Attribute of(T value) {
    Attribute attribute;
    attribute.value_ = std::move(value);
    attribute.equal_ = [](const Attribute& a, const Attribute& b) { return a.get<T>() == b.get<T>(); };
    return attribute;
  }

  template <class T>
  const T& get() const {
    return std::any_cast<const T&>(value_);
  }
  bool operator==(const Attribute& other) const {
    return value_.type() == other.value_.type() && (equal_ == nullptr || equal_(*this, other));
  }

 private:
  std::any value_;
  bool (*equal_)(const Attribute&, const Attribute&) = nullptr;
};

/// What a matmul or a convolution may count on, to be faster.
struct KernelHints {
  /// A result may carry rounding from its neighbours. That is not harmless everywhere: on a blank background
  /// a convolution is exactly zero, and noise would put whole regions on the other side of a ReLU.
  bool noise = false;
  /// Both factors are rounded to bf16, by the nodes before or else by the kernel.
  bool bf16_inputs = false;
  bool fp16_inputs = false;
};

/// One operation with one result. Its inputs are the positions of earlier nodes.
struct Node {
  const OpDef* op = nullptr;
  std::vector<int> inputs;
  TensorType type;
  Attribute attribute;
  std::string name;
  KernelHints hints;
  int16_t device = 0;  ///< Its position in the graph's devices.
};

}  // namespace gradus
