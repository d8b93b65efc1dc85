#pragma once

#include <cstring>

#include "bindings.h"

namespace gradus::python {

using Numbers = nb::ndarray<nb::numpy>;

/// A copy of an array of float32 or int32.
inline Tensor tensor_of(const Array& array) {
  const bool is_whole = array.dtype() == nb::dtype<int32_t>();
  if (!is_whole && array.dtype() != nb::dtype<float>()) throw nb::type_error("expected float32 or int32");
  Tensor tensor({is_whole ? i32 : f32, shape_of(array)});
  std::memcpy(tensor.bytes().data(), array.data(), tensor.bytes().size());
  return tensor;
}

/// An array that shares the tensor's memory.
inline Numbers array_of(const Tensor& tensor) {
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return {tensor.bytes().data(),
          shape.size(),
          shape.data(),
          owner,
          nullptr,
          tensor.type().dtype == i32 ? nb::dtype<int32_t>() : nb::dtype<float>()};
}

}  // namespace gradus::python
