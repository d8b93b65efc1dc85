#pragma once

#include <string_view>
#include <vector>

#include "gradus/tensor.h"

namespace gradus {

/// What reference kernels compute with: doubles, whatever the type in the graph.
struct Array {
  static Array zeros(const Shape& shape);
  static Array from(const Tensor& tensor);
  Tensor to_tensor(DType dtype) const;

  int64_t size() const { return std::ssize(values); }
  /// The position of an element in `values`.
  template <class... Index>
  int64_t at(Index... index) const {
    int64_t position = 0;
    size_t axis = 0;
    ((position = position * shape[axis++] + index), ...);
    return position;
  }

  Shape shape;
  std::vector<double> values;
};

/// Throws an Error unless the number is whole and fits.
int32_t exact_i32(std::string_view place, double number);

}  // namespace gradus
