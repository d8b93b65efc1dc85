#include "base/shape.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace gradus {

std::string to_string(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(size == kBatch ? "batch" : std::to_string(size));
  return "[" + join(sizes) + "]";
}

std::string_view to_string(DType dtype) { return dtype == f32 ? "f32" : "i32"; }

std::string to_string(const TensorType& type) {
  return fmt::format("{} {}", to_string(type.dtype), to_string(type.shape));
}

bool is_open(const Shape& shape) { return std::ranges::find(shape, kBatch) != shape.end(); }

Shape bind_batch(Shape shape, int64_t batch) {
  std::ranges::replace(shape, kBatch, batch);
  return shape;
}

void check_shape(std::string_view place, const Shape& shape) {
  int64_t room = int64_t{1} << 40;
  for (const int64_t size : bind_batch(shape, 1)) {
    if (size < 1) {
      throw error(place, "the shape {} has a size below 1", to_string(shape))
          .fix("make every size positive, or leave the batch open: kBatch in C++, None in Python");
    }
    room /= size;
  }
  if (room == 0) throw error(place, "the shape {} has more than 2^40 elements", to_string(shape));
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  Shape joint = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto size = joint.end() - std::ssize(shorter);
  for (const int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size) return std::nullopt;
    ++size;
  }
  return joint;
}

Shape broadcast_strides(const Shape& shape, const Shape& target) {
  Shape strides(target.size(), 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (size != 1) strides[target.size() - back] = stride;
    stride *= size;
  }
  return strides;
}

int64_t strided_offset(int64_t index, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

}  // namespace gradus
