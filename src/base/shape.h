#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gradus/tensor.h"

namespace gradus {

/// Every DType takes four bytes.
inline constexpr int64_t kElementBytes = 4;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

std::string to_string(const Shape& shape);
std::string_view to_string(DType dtype);

bool is_open(const Shape& shape);
Shape bind_batch(Shape shape, int64_t batch);
/// Throws unless every size is kBatch or at least 1, and their product can be addressed.
void check_shape(std::string_view place, const Shape& shape);

int64_t element_count(const Shape& shape);
/// Two bytes for each element. No graph and no Tensor has this type: a pass gives it to results that only the
/// CPU's loops write and read.
inline constexpr DType kStoredBf16{2};

inline int64_t byte_count(const TensorType& type) {
  return element_count(type.shape) * (type.dtype == kStoredBf16 ? 2 : kElementBytes);
}

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);
/// Row-major strides with which `shape` is read as `target`: 0 along each axis that it repeats.
Shape broadcast_strides(const Shape& shape, const Shape& target);
inline Shape strides_of(const Shape& shape) { return broadcast_strides(shape, shape); }
/// Where element number `index` of `shape` lies, given a stride for each axis.
int64_t strided_offset(int64_t index, const Shape& shape, const Shape& strides);

}  // namespace gradus
