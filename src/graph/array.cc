#include "graph/array.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/shape.h"

namespace gradus {

Array Array::zeros(const Shape& shape) { return {shape, std::vector<double>(element_count(shape))}; }

Array Array::from(const Tensor& tensor) {
  Array array = zeros(tensor.shape());
  if (tensor.type().dtype == f32) {
    std::ranges::copy(tensor.values(), array.values.begin());
  } else {
    std::ranges::copy(tensor.values<int32_t>(), array.values.begin());
  }
  return array;
}

Tensor Array::to_tensor(DType dtype) const {
  Tensor tensor({dtype, shape});
  if (dtype == f32) {
    std::ranges::transform(values, tensor.values().begin(), [](double x) { return static_cast<float>(x); });
  } else {
    std::ranges::transform(values, tensor.values<int32_t>().begin(),
                           [](double x) { return static_cast<int32_t>(x); });
  }
  return tensor;
}

int32_t exact_i32(std::string_view place, double number) {
  if (number != std::trunc(number) || number < INT32_MIN || number > INT32_MAX) {
    throw error(place, "{} is not an i32", number).fix("use a whole number, or work in f32");
  }
  return static_cast<int32_t>(number);
}

}  // namespace gradus
