#include "gradus/init.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/normals.h"
#include "base/random.h"
#include "base/shape.h"
#include "graph/array.h"
#include "graph/variance_scaling.h"

namespace gradus::init {
namespace {

template <class Source, class Draw>
Tensor draw_all(const TensorType& type, Source source, Draw draw) {
  Tensor tensor(type);
  for (float& value : tensor.values()) value = static_cast<float>(draw(source));
  return tensor;
}

/// The elements for each index of an axis, counted from the end: 1 gives the fan in, 2 the fan out.
double fan(const TensorType& type, size_t axis_from_end) {
  const Shape& shape = type.shape;
  if (shape.size() < 2) throw error("initializer", "scales by fan, which {} does not have", to_string(type));
  return static_cast<double>(element_count(shape)) / static_cast<double>(shape[shape.size() - axis_from_end]);
}

double fan(const TensorType& type, Fan kind) {
  return kind == Fan::mean ? (fan(type, 1) + fan(type, 2)) / 2 : fan(type, kind == Fan::in ? 1 : 2);
}

}  // namespace

Initializer constant(double value) {
  return [=](const TensorType& type, uint64_t) {
    Tensor tensor(type);
    if (type.dtype == f32) {
      std::ranges::fill(tensor.values(), static_cast<float>(value));
    } else {
      std::ranges::fill(tensor.values<int32_t>(), exact_i32("initializer", value));
    }
    return tensor;
  };
}

Initializer zeros() {
  return [](const TensorType& type, uint64_t) { return Tensor(type); };
}

Initializer ones() { return constant(1); }

Initializer uniform(double low, double high) {
  return [=](const TensorType& type, uint64_t key) {
    return draw_all(type, Random(key), [=](Random& random) { return random.uniform(low, high); });
  };
}

Initializer normal(double stddev) {
  return [=](const TensorType& type, uint64_t key) {
    return draw_all(type, Normals(key), [=](Normals& normals) { return stddev * normals.next(); });
  };
}

Initializer truncated_normal(double gain, Fan kind) {
  return [=](const TensorType& type, uint64_t key) {
    constexpr double kDeviationAfterCut = 0.87962566103423978;
    const double scale = 1 / (std::sqrt(fan(type, kind) / gain) * kDeviationAfterCut);
    return draw_all(type, Normals(key), [=](Normals& normals) {
      double value = normals.next();
      while (std::abs(value) > 2) value = normals.next();
      return scale * value;
    });
  };
}

Initializer scaled_uniform(double gain, Fan kind) {
  return [=](const TensorType& type, uint64_t key) {
    const double bound = std::sqrt(3 * gain / fan(type, kind));
    return uniform(-bound, bound)(type, key);
  };
}

Initializer lecun_normal() { return truncated_normal(1, Fan::in); }

Initializer fan_out_normal() {
  return [](const TensorType& type, uint64_t key) { return normal(std::sqrt(2 / fan(type, 2)))(type, key); };
}

Initializer fan_in_uniform() {
  return [](const TensorType& type, uint64_t key) {
    const double bound = 1 / std::sqrt(fan(type, 1));
    return uniform(-bound, bound)(type, key);
  };
}

}  // namespace gradus::init
